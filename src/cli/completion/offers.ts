import type { Argument, Command, Option } from "commander";
import { printable } from "../../protocol/printable.ts";
import { optionOf, type Position, positionAfter } from "./position.ts";

export interface Word {
  value: string;
  about?: string | undefined;
}

/** Files and programs are left to the shell, which lists them as its user has set it up to. */
export type Offer = { kind: "files" | "programs" } | { kind: "words"; words: Word[] };

/** Lists that the command table does not hold. */
export type ListName = "open keys" | "all keys" | "names" | "grants" | "reason codes";
export type Lister = (list: ListName, wanted: { withBranches: boolean } & Position) => Promise<Word[]>;

const PATH = /^(files?|path|dir|folder|packet|backup|receipt)$/;

/** By the command and its option or argument, else by the option, else by the placeholder. Null is a new name. */
const LISTS: Record<string, ListName | null> = {
  "<key>": "open keys",
  "show <key>": "all keys",
  "export --key": "all keys",
  "send --key": null,
  "start --key": null,
  "<agent>": "names",
  "<receiver>": "names",
  "keygen <agent>": null,
  "revoke <name>": "names",
  "--agent": "names",
  "--approver": "names",
  "--to": "names",
  "revoke <id>": "grants",
  "--grant": "grants",
  "explain <code>": "reason codes",
};

const wordsOf = (words: Word[]): Offer => ({ kind: "words", words });

async function valuesFor(slot: Option | Argument, position: Position, list: Lister): Promise<Offer> {
  if (slot.argChoices) return wordsOf(slot.argChoices.map((value) => ({ value })));
  const placeholder = "flags" in slot ? (/[<[]([^.\]>]*)/.exec(slot.flags)?.[1] ?? "") : slot.name();
  if (PATH.test(placeholder)) return { kind: "files" };
  if (/^(command|program)$/.test(placeholder)) return { kind: "programs" };
  const own = ("long" in slot && slot.long) || `<${placeholder}>`;
  const name = [`${position.command.name()} ${own}`, own, `<${placeholder}>`]
    .map((key) => LISTS[key])
    .find((found) => found !== undefined);
  const withBranches = own === "<key>";
  return wordsOf(name ? await list(name, { ...position, withBranches }) : []);
}

function optionsOf(command: Command): Word[] {
  return command
    .createHelp()
    .visibleOptions(command)
    .flatMap(({ long, description }) => (long ? { value: long, about: description } : []));
}

export function subcommandsOf(command: Command): Word[] {
  return command
    .createHelp()
    .visibleCommands(command)
    .map((each) => ({ value: each.name(), about: each.description() }));
}

async function allFor(program: Command, before: string[], current: string, list: Lister): Promise<Offer> {
  const position = positionAfter(program, before);
  const { command, slot, parent } = position;
  if (position.isPassedOn) return { kind: "files" };
  if (position.mayBeOption && current.startsWith("-")) {
    const flag = /^--[^=]+(?==)/.exec(current)?.[0];
    if (flag === undefined) return wordsOf(optionsOf(command));
    const option = optionOf(command, flag);
    const offer = option ? await valuesFor(option, position, list) : wordsOf([]);
    if (offer.kind !== "words") return offer;
    return wordsOf(offer.words.map((word) => ({ ...word, value: `${flag}=${word.value}` })));
  }
  const offer = slot ? await valuesFor(slot, position, list) : wordsOf([]);
  if (offer.kind !== "words") return offer;
  // A key or a name that begins with a dash would be taken for an option.
  const values = offer.words.filter(({ value }) => !value.startsWith("-") || !position.mayBeOption);
  return wordsOf([...(parent ? subcommandsOf(parent) : []), ...values]);
}

/** Agents choose keys and purposes, so a word with a character that cannot be seen is left out, and the rest made inert. */
export function inert(words: Word[]): Word[] {
  const byValue = new Map(words.map((word) => [word.value, word]));
  return [...byValue.values()]
    .filter(({ value }) => value !== "" && printable(value) === value)
    .map(({ value, about }) => ({ value, about: printable(about?.split("\n")[0]?.slice(0, 120) ?? "") }));
}

/** What may stand where `current` has been begun, after the words `before`. */
export async function offerFor(
  program: Command,
  before: string[],
  current: string,
  list: Lister,
): Promise<Offer> {
  const offer = await allFor(program, before, current, list);
  return offer.kind === "words" ? wordsOf(inert(offer.words)) : offer;
}
