import { Option } from "commander";
import type { Landing } from "../../api/away.ts";
import { describeAuthority, describeGrantEnd, describeLanding, describeSize } from "../../api/away-text.ts";
import type { ConsoleOutput } from "../../api/console.ts";
import { describeOutput } from "../../api/wording.ts";
import { callConsole } from "../../client/console.ts";
import { printable } from "../../protocol/printable.ts";
import { finishRefused } from "../answers.ts";
import { wholeNumber } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { describePush } from "../diff-text.ts";
import { finish, paint } from "../output.ts";
import { screenOfOutput } from "../patch-text.ts";
import { describeEffect } from "../review-text.ts";

function describeOne(landing: Landing): string {
  const { receipt, time, key, link, authority } = landing;
  const ofGrant =
    authority.by === "grant" &&
    (describeGrantEnd(authority.grant) ?? `To end it: waybill grant revoke ${authority.id}`);
  const lines = [
    [time, describeSize(landing), key, link?.url].filter(Boolean).join(", "),
    [describeAuthority(authority), ofGrant].filter(Boolean).join(" "),
    `To read it: waybill away --show ${receipt}`,
  ];
  return [
    paint("bold", printable(describeLanding(landing))),
    ...lines.map((line) => `  ${printable(line)}`),
  ].join("\n");
}

function describeList({ landings, count }: ConsoleOutput<"unseen">, isMarked: boolean): string {
  if (count === 0) return "Nothing new has landed without a review.";
  const rest = count - landings.length;
  const these = landings.length === 1 ? "this one" : `these ${landings.length}`;
  const ending = isMarked
    ? `You have now marked ${these} as seen.`
    : "To print the list and mark it as seen: waybill away --seen";
  return [
    ...landings.map(describeOne),
    rest > 0 ? `${ending}\nAfter that, ${rest} more remain.` : ending,
  ].join("\n\n");
}

async function list(options: ConnectionOptions & { seen?: boolean }): Promise<void> {
  const client = connect(options, "human");
  const page = await callConsole(client, "unseen", {});
  const receipts = page.landings.map(({ receipt }) => receipt);
  const marked = options.seen ? await callConsole(client, "markSeen", { receipts }) : undefined;
  if (marked?.decision === "REJECT") return finishRefused(options, marked);
  finish(options, page, () => describeList(page, marked !== undefined));
}

async function show(options: ConnectionOptions, receipt: number): Promise<void> {
  const content = await callConsole(connect(options, "human"), "landed", { receipt });
  const { description, output, lack } = content;
  const showing = { ...(await screenOfOutput()), showsAll: true };
  const version = { approval: { action: "", params: {} } };
  finish(options, content, () =>
    [
      ...(lack ? [printable(lack)] : []),
      ...(description?.kind === "push" ? describePush(version, description, showing) : []),
      ...(description && description.kind !== "push"
        ? describeEffect({ ...version, description }, showing)
        : []),
      ...(output
        ? ["The answer that it got:", ...describeOutput({ action: "", type: "", pins: {}, output })]
        : []),
    ].join("\n"),
  );
}

export const spec: CommandSpec = {
  group: "person",
  summary: "list what landed with no review since you last marked it as seen",
  examples: ["waybill away", "waybill away --show 42", "waybill away --seen"],
  define(command) {
    command
      .addOption(new Option("--seen", "also mark what is printed as seen").conflicts("show"))
      .option("--show <receipt>", "print what one of them changed", wholeNumber(1, Number.MAX_SAFE_INTEGER));
    addBrokerOptions(command).action((options: ConnectionOptions & { seen?: boolean; show?: number }) =>
      options.show === undefined ? list(options) : show(options, options.show),
    );
  },
};
