import { finishRefused, pasteable } from "../answers.ts";
import { pinOf } from "../approval-pin.ts";
import { wholeNumber } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { finish } from "../output.ts";
import { screenOfOutput } from "../patch-text.ts";
import { describeReview } from "../review-text.ts";

export const spec: CommandSpec = {
  group: "person",
  summary: "read what waits for approval, without deciding",
  examples: ["waybill review version-flag", "waybill review version-flag --all --context 20"],
  define(command) {
    command
      .argument("<key>")
      .option("--all", "also print lock files, and the lines that you read before you last decided")
      .option(
        "--context <lines>",
        "unchanged lines around each change (default: 3)",
        wholeNumber(0, 1_000_000),
      );
    addBrokerOptions(command).action(
      async (key: string, options: ConnectionOptions & { all?: boolean; context?: number }) => {
        const review = await connect(options, "human", "agent").call("review", {
          key,
          context: options.context,
        });
        const showing = { ...(await screenOfOutput()), showsAll: options.all };
        if (review.decision === "REJECT") return finishRefused(options, review);
        const { option, value } = pinOf(review);
        const digest = option === "digest" ? value : undefined;
        const advice = `\nTo approve exactly this, run: waybill approve --digest ${digest} ${pasteable(review.key)}`;
        finish(
          options,
          { ...review, digest },
          () => describeReview(review, showing) + (digest ? advice : ""),
        );
      },
    );
  },
};
