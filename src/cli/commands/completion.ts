import { Argument } from "commander";
import type { CommandSpec } from "../command.ts";
import { SCRIPTS } from "../completion/scripts.ts";
import { finish, type OutputOptions } from "../output.ts";

export const spec: CommandSpec = {
  group: "offline",
  summary: "print a script with which your shell completes commands, options and keys when you press Tab",
  examples: [
    `echo 'eval "$(waybill completion bash)"' >> ~/.bashrc`,
    `echo 'eval "$(waybill completion zsh)"' >> ~/.zshrc`,
    "waybill completion fish > ~/.config/fish/completions/waybill.fish",
  ],
  define(command) {
    command
      .addArgument(new Argument("<shell>", "the shell that you use").choices(Object.keys(SCRIPTS)))
      .action((shell: keyof typeof SCRIPTS, options: OutputOptions) =>
        finish(options, { shell, script: SCRIPTS[shell] }, () => SCRIPTS[shell]),
      );
  },
};
