import type { Command } from "commander";

export const EXIT = { done: 0, couldNotRun: 1, refused: 2, kept: 3, unknown: 4 } as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

/** The headings of `--help`, in order. */
export const GROUPS = {
  person: "For the person who sends and approves:",
  agent: "For the agent:",
  operator: "For the operator:",
  offline: "With no broker:",
} as const;

/** What each file under commands/ exports as `spec`. The file's name is the command's. */
export interface CommandSpec {
  group: keyof typeof GROUPS;
  summary: string;
  /** Whole command lines, shown by `--help`. */
  examples: string[];
  /** Adds arguments, options, subcommands and actions. Every action gets `--json` without asking. */
  define(command: Command): void;
}
