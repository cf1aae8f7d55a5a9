import { relative } from "node:path";
import { Option } from "commander";
import { type Claimed, claimHandoff } from "../../client/claim.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { SECOND } from "../../protocol/time.ts";
import { describeBrief, finishRefused, pasteable } from "../answers.ts";
import { secondsArgument } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type BrokerOptions, connect } from "../connect.ts";
import { finish } from "../output.ts";

interface Options extends BrokerOptions {
  clone?: string;
  here?: boolean;
  next?: boolean;
  wait?: true | number;
  takeover?: boolean;
}

function describeClaim({ key, brief, checkout }: Claimed): string {
  const shown = (path: string) => printable(relative(process.cwd(), path) || ".");
  const next = checkout
    ? [
        `${shown(checkout.dir)} is on ${printable(checkout.branch)}, and the task is in ${shown(checkout.files)}.`,
        "Commit there, then run git push.",
      ]
    : [
        `Fetch its files with: waybill show --save DIR ${pasteable(key)}`,
        brief.effects.length > 0
          ? `Get a clone to push from with: waybill claim --clone DIR ${pasteable(key)}`
          : `When it is done: waybill complete ${pasteable(key)}`,
      ];
  return [`Claimed ${printable(key)}, from ${printable(brief.from)}:`, describeBrief(brief), ...next].join(
    "\n",
  );
}

async function claim(key: string | undefined, options: Options): Promise<void> {
  const { clone, here, next, wait, takeover } = options;
  if ((key === undefined) !== Boolean(next))
    throw new WaybillError("bad_option", "give either a key or --next");
  if (next ? takeover : wait)
    throw new WaybillError("bad_option", "--wait goes only with --next, and --takeover only with a key");
  const timeoutMs = wait === true ? Number.POSITIVE_INFINITY : (wait ?? 0) * SECOND;
  const answer = await claimHandoff(connect(options, "agent"), { key, clone, here, takeover, timeoutMs });
  if (answer.decision === "REJECT") return finishRefused(options, answer);
  // An agent's output ends up in transcripts, and the token is saved where later commands find it.
  finish(options, { ...answer, claim: { epoch: answer.claim.epoch } }, () => describeClaim(answer));
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "take a handoff, with a clone whose origin is the broker",
  examples: ["waybill claim version-flag --clone work", "waybill claim --next --wait --here"],
  define(command) {
    command
      .argument("[key]")
      .option("--clone <dir>", "make a clone on the handoff's branch")
      .addOption(new Option("--here", "use the checkout that you are in").conflicts("clone"))
      .option("--next", "take the next handoff that is free")
      .option("--wait [duration]", "with --next, wait for one", secondsArgument)
      .option(
        "--takeover",
        "after a restart with nothing saved, fence out your old self and keep what it staged",
      );
    addBrokerOptions(command).action(claim);
  },
};
