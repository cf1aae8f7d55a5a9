import { type Command, InvalidArgumentError } from "commander";
import { readJson } from "../node/files.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/json.ts";
import type { Params } from "../protocol/packet.ts";
import { isObject } from "../protocol/values.ts";

/** `isJson` says that it was written with its type. */
export type Param = { name: string; value: unknown; isJson: boolean };

export interface ParamOptions {
  param?: Param[] | undefined;
  params?: string | undefined;
}

export function paramArgument(text: string, earlier: Param[] = []): Param[] {
  const [, name, colon, value = ""] = /^([^:=]+)(:?)=(.*)$/s.exec(text) ?? [];
  if (name === undefined)
    throw new InvalidArgumentError("Expected NAME=TEXT, or NAME:=JSON for a number, list or object.");
  try {
    return [...earlier, { name, value: colon ? parseJson(value) : value, isJson: Boolean(colon) }];
  } catch (error) {
    throw new InvalidArgumentError(`After := comes JSON, and ${messageOf(error)}.`);
  }
}

/** Somebody who gives a name twice may have meant a list. */
export function assertEachOnce(params: readonly Param[] = []): void {
  const twice = params.find(({ name }, index) => params.findIndex((each) => each.name === name) < index);
  if (twice)
    throw new WaybillError(
      "bad_option",
      `${twice.name} is given twice. For a list, write ${twice.name}:='["a","b"]'`,
    );
}

export const addParamOptions = (command: Command) =>
  command
    .option(
      "--param <name=text>",
      "a parameter; write NAME:=JSON for one that is not text; can be repeated",
      paramArgument,
    )
    .option("--params <file>", "a file with the parameters, as a JSON object");

/** `typed` gives the value that a text stands for. */
export function paramsFrom(
  { param = [], params: file }: ParamOptions,
  typed = (_name: string, text: string): unknown => text,
): Params {
  const fromFile = file === undefined ? {} : readJson(file, "the params");
  if (!isObject(fromFile)) throw new WaybillError("bad_option", `${file} must hold a JSON object`);
  const given = param.map(({ name, value, isJson }) => [name, isJson ? value : typed(name, String(value))]);
  return { ...fromFile, ...Object.fromEntries(given) };
}
