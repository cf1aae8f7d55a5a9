import type { Argument, Command, Option } from "commander";

/** What the word under the cursor would be, once the words before it are parsed. */
export interface Position {
  command: Command;
  /** The option or argument whose value it is, if there is one left to give. */
  slot: Option | Argument | undefined;
  mayBeOption: boolean;
  /** The command whose subcommands may stand here. */
  parent: Command | undefined;
  /** The values of the options so far, by their long flags. */
  given: Map<string, string>;
  /** Words that the command passes to another program have begun. */
  isPassedOn: boolean;
}

/** Commander keeps these two settings without a way to read them. */
type Settings = Command & { _defaultCommandName?: string | null; _passThroughOptions?: boolean };

const subcommandOf = (command: Command, name: string | null | undefined) =>
  command.commands.find((each) => [each.name(), ...each.aliases()].includes(name ?? ""));

export const optionOf = ({ options }: Command, flag: string) =>
  options.find(({ long, short }) => flag === long || flag === short);

const isFlag = (word: string) => word.length > 1 && word.startsWith("-");

export function positionAfter(program: Command, words: readonly string[]): Position {
  let command: Settings = program;
  let awaited: Option | undefined;
  let [operands, mayBeOption, isAwaitedOptional] = [0, true, false];
  const given = new Map<string, string>();
  const usual = () => subcommandOf(command, command._defaultCommandName);
  for (const word of words) {
    if (awaited && !(isAwaitedOptional && isFlag(word))) {
      given.set(awaited.long ?? "", word);
      isAwaitedOptional = true;
      if (!awaited.variadic) awaited = undefined;
      continue;
    }
    awaited = undefined;
    const named = operands === 0 ? subcommandOf(command, word) : undefined;
    command = named ?? usual() ?? command;
    if (named) continue;
    if (mayBeOption && word === "--") mayBeOption = false;
    else if (mayBeOption && isFlag(word)) {
      const [, flag = word, value] = /^(--[^=]+)=(.*)$/s.exec(word) ?? [];
      const option = optionOf(command, flag);
      if (value !== undefined) given.set(flag, value);
      else if (option?.required || option?.optional) [awaited, isAwaitedOptional] = [option, option.optional];
    } else {
      operands++;
      if (command._passThroughOptions) mayBeOption = false;
    }
  }
  const parent = operands === 0 && !awaited ? command : undefined;
  command = usual() ?? command;
  const last = command.registeredArguments.at(-1);
  return {
    command,
    slot: awaited ?? command.registeredArguments[operands] ?? (last?.variadic ? last : undefined),
    mayBeOption: mayBeOption && (!awaited || isAwaitedOptional),
    parent,
    given,
    isPassedOn: operands > 0 && command._passThroughOptions === true,
  };
}
