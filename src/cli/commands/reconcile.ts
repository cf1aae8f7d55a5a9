import { Option } from "commander";
import type { Brief, Recorded } from "../../api/views.ts";
import { describeEffect, describeSideEffects } from "../../api/wording.ts";
import { printable } from "../../protocol/printable.ts";
import { finishDecided, finishRefused, pasteable } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

type Effects = Brief["effects"];

/** What is approved goes out again at once, so the answer, and not the later state, says what was given up. */
function describeSettled(key: string, unknown: Effects, now: Effects, answer: Recorded): string {
  const isResent = (action: string) =>
    answer.going_out?.some((each) => each.action === action && each.waiting_for === undefined);
  const lines = unknown.map(({ action, pins = {} }) => {
    const name = `${describeEffect({ action, pins })} (${printable(key)})`;
    if (isResent(action))
      return `Recorded that ${name} did not happen. It is still approved, so the broker now runs it again, if every check still passes.\nTo hear how it ends: waybill wait ${pasteable(key)}`;
    const state = now.find((each) => each.action === action)?.state;
    if (state === "executed") return `Recorded that ${name} took effect. It is not sent again.`;
    if (state === "staged")
      return `Recorded that ${name} did not happen. It is still staged, and may be sent again.`;
    return state === "open"
      ? `Recorded that ${name} did not happen. It is not sent again unless its agent asks.`
      : undefined;
  });
  const told = lines.filter((line) => line !== undefined);
  const going_out = answer.going_out?.filter(
    ({ action }) => !(isResent(action) && unknown.some((each) => each.action === action)),
  );
  return [
    ...(told.length > 0 ? told : [`Settled the unknown outcome under ${printable(key)}.`]),
    ...describeSideEffects({ ...answer, going_out }),
  ].join("\n");
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "find out whether a push or call with an unknown outcome took effect",
  examples: ["waybill reconcile version-flag", "waybill reconcile version-flag --not-executed"],
  define(command) {
    command
      .argument("<key>")
      .option("--action <name>", "settle only this action of the plan")
      .option("--executed", "if the broker cannot tell: record that you saw it take effect")
      .addOption(
        new Option(
          "--not-executed",
          "if the broker cannot tell: record that you saw that it did not take effect",
        ).conflicts("executed"),
      );
    addBrokerOptions(command).action(
      async (
        key: string,
        options: ConnectionOptions & { action?: string; executed?: boolean; notExecuted?: boolean },
      ) => {
        const client = connect(options, "human");
        const finding = options.executed ? "executed" : options.notExecuted ? "not_executed" : undefined;
        // They only word the answer, and any fault is the reconciliation's to report.
        const effects = () =>
          client.call("show", { key }).then(
            ({ brief }) => brief?.effects ?? [],
            (): Effects => [],
          );
        const unknown = (await effects()).filter(
          ({ state, action }) => state === "unknown" && action === (options.action ?? action),
        );
        const answer = await client.call("reconcile", { key, action: options.action, finding });
        if (answer.decision === "REJECT") return finishRefused(options, answer);
        const now = await effects();
        finishDecided(options, answer, () => describeSettled(key, unknown, now, answer));
      },
    );
  },
};
