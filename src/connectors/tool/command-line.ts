// A named command: a fixed list of arguments, in which each `{name}` or `{name:type}` is a parameter.
import { basename } from "node:path";
import { canonical } from "../../protocol/canonical.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { Params } from "../../protocol/packet.ts";
import { type JsonObject, own } from "../../protocol/values.ts";
import { refuseEffect } from "../request.ts";

/** `${NAME}` and `{{name}}` belong to the program. */
const PARAMETER = /(?<![${])\{([A-Za-z_]\w*)(?::([^{}\s"']+))?\}/g;
const TYPES = { text: "string", string: "string", integer: "integer", number: "number", boolean: "boolean" };
/** Linux takes no longer argument. */
const LONGEST_ARGUMENT = 128 * 1024 - 1;

/** These take their first operand as code, or as the file or program to run. */
const INTERPRETER =
  /^((ba|da|k|z|fi|a)?sh|node(js)?|deno|bun|python|perl|ruby|php|pwsh|lua|[gm]?awk|sed|npx|uvx)[\d.]*$/;
/** These run whichever program follows their own arguments. */
const LAUNCHER = /^(env|sudo|doas|timeout|nice|nohup|xargs|setsid|stdbuf|flock|busybox)$/;
const CODE_OPTION = /^(-[a-z]*[ce]|-[prE]|--(eval|print|command|require|import))$/;

const badCommand = (fault: string) => new WaybillError("bad_option", `the command: ${fault}`);
export const hasParameter = (word: string) => word.search(PARAMETER) !== -1;

function schemaOfType(type = "text"): JsonObject {
  const known = own(TYPES, type);
  if (known) return { type: known };
  const choices = type.split("|");
  if (choices.length > 1 && choices.every(Boolean)) return { type: "string", enum: choices };
  throw badCommand(
    `${type} is no type; use text, integer, number, boolean, or choices such as staging|production`,
  );
}

/** Where an agent's value would choose what is run, and not only what that is told. */
function codeFault([program = "", ...words]: readonly string[]): string | undefined {
  if (hasParameter(program)) return "the program cannot be a parameter";
  const name = basename(program);
  if (LAUNCHER.test(name) && words.some(hasParameter))
    return `${name} runs whatever its arguments name; give the program itself, or a script of yours`;
  if (!INTERPRETER.test(name)) return undefined;
  const operand = words.findIndex((word) => !/^[-+]/.test(word));
  const option = words.findIndex((word) => CODE_OPTION.test(word));
  const upTo = operand === -1 ? words.length : operand + 1;
  const code = [...words.slice(0, upTo), ...(option === -1 ? [] : words.slice(option + 1, option + 2))];
  const word = code.find(hasParameter);
  return (
    word &&
    `${name} would run ${word} as code; put the code in a script, and give it the value as an argument`
  );
}

/** The schema of a command's parameters. Throws if the command would let a value choose what is run. */
export function parametersOf(command: readonly string[]): JsonObject {
  const option = command.find((word) => /^-+[\w-]*\{/.test(word) && hasParameter(word));
  const fault =
    codeFault(command) ??
    (option &&
      `in ${option} a value would name the option; write it as --name={value} or as a word of its own`);
  if (fault) throw badCommand(fault);
  const types = new Map<string, string | undefined>();
  for (const [, name = "", type] of command.flatMap((word) => [...word.matchAll(PARAMETER)])) {
    if (type && (types.get(name) ?? type) !== type) throw badCommand(`${name} has two types`);
    types.set(name, type ?? types.get(name));
  }
  return {
    type: "object",
    properties: Object.fromEntries([...types].map(([name, type]) => [name, schemaOfType(type)])),
    required: [...types.keys()],
    additionalProperties: false,
  };
}

/** The words to run, for values that fit the schema. Each stays inside its own word, and is read only once. */
export function fillCommand(command: readonly string[], values: Params): string[] {
  const invalid = (message: string) => refuseEffect("params_invalid", message);
  return command.map((word) => {
    const filled = word.replace(PARAMETER, (_, name: string) => {
      const value = own(values, name);
      const text = typeof value === "string" ? value : canonical(value);
      if (text.includes("\0")) throw invalid(`${name} cannot hold a NUL character`);
      return text;
    });
    // Programs read a word with + as an option too, and one with @ as a file of further arguments.
    if (/^[-+@]/.test(filled) && filled[0] !== word[0])
      throw invalid(`${word} cannot start with ${filled[0]}, since the program could take it for an option`);
    if (Buffer.byteLength(filled) > LONGEST_ARGUMENT)
      throw invalid(`${word} is over ${LONGEST_ARGUMENT} bytes, the most that a program can be given`);
    return filled;
  });
}
