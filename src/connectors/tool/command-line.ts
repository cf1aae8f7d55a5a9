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
const CODE_OPTION = /^(-[a-z]*[ce]|-[prE]|--(eval|expression|print|command|require|import))$/;

/** By interpreter, the options whose value is the next word, which is then not yet the script. */
const WITH_VALUE: [interpreter: RegExp, option: RegExp][] = [
  [/^[a-z]{0,2}sh/, /^([-+][a-z]*[oO]|--(rcfile|init-file))$/],
  [/^python/, /^-[WX]$/],
  [/^(node|deno|bun)/, /^(-[rC]|--(require|import|loader|preload|env-file|conditions|config|import-map))$/],
  [/^(perl|ruby)/, /^-[IrC]$/],
  [/^php/, /^-[cd]$/],
  [/awk/, /^-[vF]$/],
  [/^(npx|uvx)/, /^(-p|--(package|registry|from|with|python|index))$/],
];
/** What follows one of these is the script. */
const SUBCOMMAND = /^(run|x|exec|eval|task|tsx|ts-node)$/;

const badCommand = (fault: string) => new WaybillError("bad_option", `the command: ${fault}`);
export const hasParameter = (word: string) => word.search(PARAMETER) !== -1;

function schemaOfType(type = "text"): JsonObject {
  const known = own(TYPES, type);
  if (known) return { type: known };
  const choices = type.split("|");
  if (choices.length > 1 && choices.every(Boolean)) return { type: "string", enum: choices };
  throw badCommand(
    `${type} is not a type; use text, integer, number, boolean, or choices such as staging|production`,
  );
}

/** An interpreter's arguments up to its script, which together choose what it runs. */
export function wordsUpToScript([program = "", ...words]: readonly string[]): string[] {
  const name = basename(program);
  if (!INTERPRETER.test(name)) return [];
  const withValue = WITH_VALUE.find(([interpreter]) => interpreter.test(name))?.[1];
  const script = words.findIndex(
    (word, index) =>
      !/^[-+]/.test(word) && !SUBCOMMAND.test(word) && !withValue?.test(words[index - 1] ?? ""),
  );
  return script === -1 ? words : words.slice(0, script + 1);
}

const takesText = (word: string) =>
  [...word.matchAll(PARAMETER)].some(([, , type]) => type === undefined || own(TYPES, type) === "string");

/** Where an agent's value would choose what is run, and not only what that is told. */
function codeFault(command: readonly string[]): string | undefined {
  const [program = "", ...words] = command;
  if (hasParameter(program)) return "the program cannot be a parameter";
  const name = basename(program);
  if (LAUNCHER.test(name) && words.some(hasParameter))
    return `${name} runs whatever its arguments name; give the program itself, or a script of yours`;
  const remote = name === "ssh" && words.find(takesText);
  if (remote)
    return `ssh hands ${remote} to a shell on the other machine; give each value a list of choices, or a type other than text`;
  if (!INTERPRETER.test(name)) return undefined;
  const isCode = (word: string, index: number) =>
    CODE_OPTION.test(words[index - 1] ?? "") || /^--(eval|expression)=/.test(word);
  const word = [...wordsUpToScript(command), ...words.filter(isCode)].find(hasParameter);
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
    const isOperatorsChoice = /^\{\w+:[^{}]*\|/.test(word);
    // Programs read a word with + as an option too, and one with @ as a file of further arguments.
    if (/^[-+@]/.test(filled) && filled[0] !== word[0] && !isOperatorsChoice)
      throw invalid(`${word} cannot start with ${filled[0]}, since the program could take it for an option`);
    if (Buffer.byteLength(filled) > LONGEST_ARGUMENT)
      throw invalid(`${word} is over ${LONGEST_ARGUMENT} bytes, the most that a program can be given`);
    return filled;
  });
}
