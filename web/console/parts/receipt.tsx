import { useState } from "react";
import { shortCommit } from "../../../src/api/wording.ts";
import type { BrokerReceipt } from "../../../src/lifecycle/announcement.ts";
import { Code, sentence, spoken, Text } from "../../shared/text.tsx";
import { to } from "../route.ts";
import { Moment, StateBadge } from "./facts.tsx";

const TITLES: Record<string, string> = {
  "send delivered": "Sent",
  "claim accepted": "Claimed",
  "status observed": "Noticed",
  "console signed_in": "Signed in",
  "console signed_out": "Signed out",
  "registry passkey_enrolled": "Passkey enrolled",
  "approval approval_accepted": "Approved",
  "review sent_back": "Sent back",
  "effect staged": "Staged",
  "effect intended": "About to send",
  "effect under_way": "Still waiting for the answer",
  "effect executed": "Landed",
  "effect performed_by_child": "Landed under work that was passed on",
  "approval lapsed": "Approvals lapsed",
};

function titleOf({ kind, decision, events }: BrokerReceipt): string {
  if (kind === "event" && events) return `Reported ${events.map(({ event }) => spoken(event)).join(", ")}`;
  const words = decision === "denied" ? `${kind} refused` : `${kind} ${decision}`;
  return TITLES[`${kind} ${decision}`] ?? sentence(spoken(words));
}

/** One line for a receipt, which opens on the whole of it. */
export function ReceiptRow({ receipt, showKey = false }: { receipt: BrokerReceipt; showKey?: boolean }) {
  const [isOpen, setOpen] = useState(false);
  const { seq, time, actor, decision, reasons, status, effect, events = [] } = receipt;
  const key = receipt.handoff?.idempotency_key;
  const notes = [shortCommit(effect), ...reasons.map(({ code }) => code)];
  if (reasons.length === 0) notes.push(...events.map(({ reason }) => reason));
  const isRefusal = decision === "denied" || decision === "sent_back";
  return (
    <li className="receipt" data-tone={isRefusal ? "bad" : decision === "executed" ? "good" : "plain"}>
      <div className="what">
        <strong>
          <Text>{titleOf(receipt)}</Text>
        </strong>
        <span className="muted">
          by <Text>{receipt.approval?.approver ?? actor}</Text>
          {receipt.granted_by && <Text>{`, under a grant from ${receipt.granted_by}`}</Text>}
        </span>
        {showKey && key !== undefined && (
          <a href={to("operation", { key })}>
            <Text>{key}</Text>
          </a>
        )}
        {[...new Set(notes)].map((note) => note && note !== decision && <Code key={note}>{note}</Code>)}
        {status && <StateBadge state={status.state} />}
      </div>
      <Moment time={time} />
      <button
        type="button"
        className="link"
        aria-expanded={isOpen}
        aria-label={`Receipt #${seq}`}
        onClick={() => setOpen(!isOpen)}
      >
        #{seq}
      </button>
      {isOpen && (
        <pre className="block">
          <Text>{JSON.stringify(receipt, null, 2)}</Text>
        </pre>
      )}
    </li>
  );
}
