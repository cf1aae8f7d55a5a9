import { shortCommit } from "../api/wording.ts";
import type { BrokerReceipt } from "../lifecycle/announcement.ts";
import { printable } from "../protocol/printable.ts";
import { paint, table } from "./output.ts";

function rowOf({
  seq,
  time,
  kind,
  decision,
  actor,
  reasons,
  events = [],
  effect,
  status,
  approval,
  grant,
  granted_by,
}: BrokerReceipt): string[] {
  const isOnlyEvents = kind === "event" && decision === "recorded";
  const details = [
    shortCommit(effect),
    granted_by && `under grant ${grant} of ${granted_by}`,
    ...(decision === "staged" ? [] : reasons.map(({ code }) => code)),
    ...events.map(({ event, reason }) =>
      reason && !reasons.some(({ code }) => code === reason) ? `${event} (${reason})` : event,
    ),
  ];
  const what = isOnlyEvents ? "report" : `${kind} ${decision}`;
  const cells = [
    `  ${time.slice(0, 19).replace("T", " ")}Z`,
    `#${seq}`,
    approval?.approver ?? actor,
    what,
    details.filter(Boolean).join(", "),
  ];
  return [...cells.map(printable), status ? paint("bold", `now ${status.state}`) : ""];
}

/** An operation's receipts, a line each, under the attempt that they belong to. */
export function describeTimeline(receipts: readonly BrokerReceipt[]): string {
  const lines = table(receipts.map(rowOf)).split("\n");
  let attempts = 0;
  return receipts
    .flatMap((receipt, index) => {
      const delegated = receipt.events?.find(({ event }) => event === "delegated");
      return [
        ...(delegated ? [paint("bold", `Attempt ${++attempts}: ${printable(delegated.handoff_id)}`)] : []),
        lines[index],
      ];
    })
    .join("\n");
}
