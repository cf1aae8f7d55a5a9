import { isBlank, type LineComment } from "../../api/line-comments.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";

function withComment(given: string, earlier: LineComment[] = []): LineComment[] {
  const [, path, line, text = ""] = /^(.+?):([1-9]\d{0,8}):(.*)$/s.exec(given) ?? [];
  if (path === undefined || isBlank(text))
    throw new WaybillError(
      "bad_option",
      '--comment takes PATH:LINE:TEXT, as in "src/cli.js:12:Use the constant"',
    );
  return [...earlier, { path, line: Number(line), text: text.trim() }];
}

export const spec: CommandSpec = {
  group: "person",
  summary: "send work back to its agent with a reason, and withdraw its approvals",
  examples: [
    'waybill deny version-flag --reason "Print the version from package.json"',
    'waybill deny version-flag --comment "src/cli.js:12:Use the constant"',
  ],
  define(command) {
    command
      .argument("<key>", "the work's key, or its branch if that has only one open handoff")
      .option("--reason <text>", "what the agent should change; the receipts keep only a digest of it")
      .option("--comment <path:line:text>", "a comment on one line of a file; can be repeated", withComment)
      .option("--commit <sha>", "send it back only if this is the commit that is staged");
    addBrokerOptions(command).action(
      async (
        key: string,
        options: ConnectionOptions & { reason?: string; comment?: LineComment[]; commit?: string },
      ) => {
        if (options.reason === undefined ? !options.comment : isBlank(options.reason))
          throw new WaybillError(
            "bad_option",
            "the agent needs to know what to change: give --reason TEXT, or --comment PATH:LINE:TEXT",
          );
        const answer = await connect(options, "human", "agent").call("deny", {
          key,
          text: options.reason,
          comments: options.comment,
          commit: options.commit,
        });
        finishAnswer(options, answer, ({ decision, status }) =>
          decision === "UNCHANGED"
            ? `${printable(key)} is ${status}, and nothing of it was left to stop.`
            : status === "verified"
              ? `${printable(key)} is verified already. If it is amended and goes on, each effect needs a new approval.`
              : `Sent ${printable(key)} back. Its agent keeps the claim, and hears why. Nothing more is sent without a new approval.`,
        );
      },
    );
  },
};
