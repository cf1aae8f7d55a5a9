import { finishRefused } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { finish } from "../output.ts";
import { describeReview } from "../review-text.ts";

export const spec: CommandSpec = {
  group: "person",
  summary: "read what waits for approval, without deciding",
  examples: ["waybill review version-flag"],
  define(command) {
    addBrokerOptions(command.argument("<key>")).action(async (key: string, options: ConnectionOptions) => {
      const review = await connect(options, "human", "agent").call("review", { key });
      if (review.decision === "REJECT") finishRefused(options, review);
      else finish(options, review, () => describeReview(review));
    });
  },
};
