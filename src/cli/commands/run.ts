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
  summary: "start an agent in this checkout, behind a wall and with no credential; the first run sets all up",
  examples: [
    "waybill run claude",
    "waybill run --env DATABASE_URL codex",
    "waybill run --yes --home H --credential-file F opencode",
    "waybill run --user waybill-agent claude",
  ],
  define(command) {
    const user = new Option(
      "--user <name>",
      "through sudo as this OS user, in place of the wall (default: the one that service install made)",
    );
    addHomeOption(command.argument("<command...>"))
      .option("--env <name>", "a variable of yours that goes inside; repeats", collect)
      .option(
        "--credential-file <file>",
        "origin's token, user:password or ssh key; it is copied into the home",
      )
      .option("--yes", "ask nothing; the passphrase is WAYBILL_PASSPHRASE")
      .option("--unattended", "add the agent's own flags for acting without asking")
      .addOption(user.env("WAYBILL_AGENT_USER"))
      .option("--dir <dir>", "where it starts (default: here, or that user's home folder)")
      .passThroughOptions()
      .action(run);
  },
};
