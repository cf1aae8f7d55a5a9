import { type Command, Option } from "commander";
import { WaybillError } from "../../protocol/errors.ts";
import { collect } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addHomeOption } from "../home-option.ts";
import { installedAgentUser, runAsUser } from "../run/as-user.ts";
import { runInCheckout, type WallRunOptions } from "../run/behind-wall.ts";
import { refuseInsideWall } from "../run/places.ts";

async function run(
  command: string[],
  options: WallRunOptions & { user?: string },
  given: Command,
): Promise<void> {
  refuseInsideWall("run");
  const namesHome = given.getOptionValueSource("home") === "cli";
  const user = options.user ?? (namesHome ? undefined : installedAgentUser());
  if (user === undefined) return runInCheckout(command, options);
  if (namesHome || options.env || options.credentialFile || options.unattended) {
    const flags = "--home, --env, --credential-file and --unattended are for the wall";
    throw new WaybillError(
      "bad_option",
      `${flags}; ${user} has settings of its own, and reads its ~/.profile`,
    );
  }
  return runAsUser(command, user, options.dir);
}

export const spec: CommandSpec = {
  group: "person",
  summary: "start an agent in this checkout, in a sandbox and with no credential",
  examples: [
    "waybill run claude",
    "waybill run --env DATABASE_URL codex",
    "waybill run --yes --home H --credential-file F opencode",
    "waybill run --user waybill-agent claude",
  ],
  define(command) {
    const user = new Option(
      "--user <name>",
      "run the agent as this OS user through sudo, instead of in the sandbox (default: the user that waybill service install made, if any)",
    );
    addHomeOption(command.argument("<command...>"))
      .option("--env <name>", "pass this environment variable to the agent; can be repeated", collect)
      .option(
        "--credential-file <file>",
        "a file with the token, user:password or SSH key for origin; the broker keeps a copy",
      )
      .option("--yes", "ask no questions, and read the passphrase from WAYBILL_PASSPHRASE")
      .option("--unattended", "start the agent with its own options for working without asking permission")
      .addOption(user.env("WAYBILL_AGENT_USER"))
      .option(
        "--dir <dir>",
        "the folder in which the agent starts (default: here, or with --user that user's home folder)",
      )
      .passThroughOptions()
      .action(run);
  },
};
