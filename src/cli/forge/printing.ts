// How a reading is printed: as text, as Waybill's own answer, or as the fields that gh would give.
import type { Command } from "commander";
import { notOurs } from "../../api/forge-wording.ts";
import { say } from "../output.ts";
import { select } from "./jq.ts";
import { badOption, type ForgeFlags, remark, type Session } from "./session.ts";

/** By gh's names. */
export type Fields<Item> = Record<string, (item: Item) => unknown>;

const PROSE = ["title", "body", "comments", "reviews", "latestReviews", "description"];

export const addJsonOptions = <Item>(command: Command, fields: Fields<Item>) =>
  command
    .option("--json [fields]", `print JSON, with any of: ${Object.keys(fields).join(", ")}`)
    .option("-q, --jq <expression>", "select from the JSON with a jq expression");

/** The fields that were asked for. It is called before the broker is, so that a mistake costs no request. */
export function fieldsAsked<Item>(
  { dialect }: Session,
  { json, jq }: ForgeFlags,
  fields: Fields<Item>,
): string[] {
  const offer = `The fields are: ${Object.keys(fields).join(", ")}`;
  if (jq !== undefined && json === undefined) throw badOption("--jq needs --json");
  if (json === true && dialect.isGh)
    throw badOption(`--json needs fields, with commas between them. ${offer}`);
  const names = typeof json === "string" ? json.split(",").map((name) => name.trim()) : [];
  const unknown = names.find((name) => !Object.hasOwn(fields, name));
  if (unknown !== undefined) throw badOption(`there is no JSON field "${unknown}" here. ${offer}`);
  return names.sort();
}

export const picked = <Item>(names: readonly string[], fields: Fields<Item>, item: Item) =>
  Object.fromEntries(names.map((name) => [name, fields[name]?.(item) ?? null]));

export interface ForgeReading {
  answer: { unread?: readonly string[] };
  fields(): unknown;
  text(): string;
}

export function print({ json, jq }: ForgeFlags, { answer, fields, text }: ForgeReading): void {
  const prose = PROSE.filter((name) => typeof json === "string" && json.split(",").includes(name));
  remark(
    ...(answer.unread ?? []),
    ...(prose.length > 0 ? [notOurs(`The values of ${prose.join(", ")}`)] : []),
  );
  const lines =
    json === undefined
      ? [text()].filter(Boolean)
      : jq === undefined
        ? [json === true ? JSON.stringify(answer, null, 2) : JSON.stringify(fields())]
        : select(jq, json === true ? answer : fields());
  for (const line of lines) say(line);
}
