import { Option } from "commander";
import { printable } from "../../protocol/printable.ts";
import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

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
        const answer = await client.call("reconcile", { key, action: options.action, finding });
        const effects =
          answer.decision === "REJECT" ? [] : ((await client.call("show", { key })).brief?.effects ?? []);
        finishAnswer(options, answer, () =>
          printable(
            `Reconciled ${key}: ${effects.map(({ action, state }) => `${action} is ${state}`).join(", ")}.`,
          ),
        );
      },
    );
  },
};
