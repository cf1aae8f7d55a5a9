import { Option } from "commander";
import { claimHandoff } from "../../client/claim-handoff.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import { secondsArgument } from "../arguments.ts";
import { finishClaim } from "../claim-text.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

interface ClaimFlags extends ConnectionOptions {
  clone?: string;
  here?: boolean;
  next?: boolean;
  wait?: true | number;
  takeover?: boolean;
}

async function claim(key: string | undefined, options: ClaimFlags): Promise<void> {
  const { clone, here, next, wait, takeover } = options;
  if ((key === undefined) !== Boolean(next))
    throw new WaybillError("bad_option", "give either a key or --next");
  if (next ? takeover : wait)
    throw new WaybillError("bad_option", "--wait goes only with --next, and --takeover only with a key");
  const timeoutMs = wait === true ? Number.POSITIVE_INFINITY : (wait ?? 0) * SECOND;
  const onProgress = (line: string) => void process.stderr.write(`${line}\n`);
  const answer = await claimHandoff(connect(options, "agent"), {
    key,
    clone,
    here,
    takeover,
    timeoutMs,
    onProgress,
  });
  finishClaim(options, answer);
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "take work that was sent to you, and get a clone to do it in",
  examples: ["waybill claim version-flag --clone work", "waybill claim --next --wait --here"],
  define(command) {
    command
      .argument("[key]")
      .option(
        "--clone <dir>",
        "make a clone in this folder, on the handoff's branch, that pushes through the broker",
      )
      .addOption(new Option("--here", "use the checkout that you are in").conflicts("clone"))
      .option("--next", "take the next handoff that is free")
      .option("--wait [duration]", "with --next: wait until there is one", secondsArgument)
      .option(
        "--takeover",
        "take over your own claim after a restart that lost its token; the old token stops working, and what was staged is kept",
      );
    addBrokerOptions(command).action(claim);
  },
};
