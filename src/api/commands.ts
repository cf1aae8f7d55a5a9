// Every command that a refusal shows is written here, from the real arguments, so that it can be pasted as it is.
import { own } from "../protocol/values.ts";
import type { GrantTerms } from "./effects.ts";

/** What cannot stand between single quotes. Fish takes a backslash there for an escape, before a quote or another. */
const ENDS_QUOTING = /'|\\(?=['\\]|$)/g;

/** One argument, which a shell passes on unchanged. */
export const shellWord = (word: string) =>
  /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replace(ENDS_QUOTING, String.raw`'\$&'`)}'`;

/** A key as one argument of a pasted command, which neither the shell nor the option parser will act on. */
export const keyArgument = (key: string) => (key.startsWith("-") ? `-- ${shellWord(key)}` : shellWord(key));

/** The values of the placeholders, such as KEY and AGENT, that are known. */
export type Arguments = Record<string, string | undefined>;

/**
 * A command with its placeholders filled in. A placeholder with no value stays, for the reader to choose.
 * In the template, options come last.
 */
export function fillCommand(template: string, values: Arguments): string {
  const words = template.split(" ");
  const filled = words.map((word) => word.replace(/\b[A-Z]+\b/g, (name) => own(values, name) ?? name));
  const quoted = filled.map((word, index) => (word === words[index] ? word : shellWord(word)));
  const firstOption = words.findIndex((word) => word.startsWith("-"));
  const end = firstOption < 0 ? words.length : firstOption;
  // A value that starts with a dash would be read as an option, so it goes after the options and a `--`.
  const dashed = filled.slice(0, end).findIndex((word) => word.startsWith("-"));
  if (dashed < 0) return quoted.join(" ");
  return [...quoted.slice(0, dashed), ...quoted.slice(end), "--", ...quoted.slice(dashed, end)].join(" ");
}

/** A backtick in a value would seem to end the command, and what follows it would read as the broker's own advice. */
export const ifNoBacktick = (value: string | undefined) => (value?.includes("`") ? undefined : value);

/** The same for each command that a sentence has between backticks. */
export function fillCommands(sentence: string, values: Arguments): string {
  const shown = Object.fromEntries(
    Object.entries(values).map(([name, value]) => [name, ifNoBacktick(value)]),
  );
  return sentence.replace(
    /`((?:waybill|git) [^`]*)`/g,
    (_, template) => `\`${fillCommand(template, shown)}\``,
  );
}

/** An option that is given once for each value. A value with a dash is joined to it, so that nobody reads it as another. */
export const repeated = (option: string, values: readonly string[]) =>
  values.map((value) => `${option}${value.startsWith("-") ? "=" : " "}${shellWord(value)}`).join(" ");

/** Signs a grant for pushes with these terms. Each limit is spelled out, since leaving one off would allow more. */
export function grantCommand(terms: GrantTerms): string {
  const { receiver, remote, branches, paths, base, tags, uses, expires_at } = terms;
  return [
    `waybill grant ${shellWord(receiver)} --push ${shellWord(`${remote}:${branches}`)}`,
    repeated("--paths", paths),
    terms.ticketless ? "--ticketless" : terms.start && "--start",
    terms.review ? "--review" : terms.routine !== undefined && "--routine",
    terms.pull_requests && "--pr",
    tags !== undefined && `--tags=${shellWord(tags)}`,
    !terms.rewrite && "--no-rewrite",
    !terms.lfs && "--no-lfs",
    !terms.submodules && "--no-submodules",
    base !== undefined && `--base ${shellWord(base)}`,
    `--uses ${uses} --expires ${expires_at}`,
  ]
    .filter(Boolean)
    .join(" ");
}
