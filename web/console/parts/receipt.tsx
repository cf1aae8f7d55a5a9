import { useState } from "react";
import type { BrokerReceipt } from "../../../src/lifecycle/announcement.ts";
import { rowOf } from "../../../src/lifecycle/receipt-row.ts";
import { Code, Text } from "../../shared/text.tsx";
import { to } from "../route.ts";
import { Moment, StateBadge } from "./facts.tsx";

/** One line for a receipt, which opens on the whole of it. */
export function ReceiptRow({ receipt, showKey = false }: { receipt: BrokerReceipt; showKey?: boolean }) {
  const [isOpen, setOpen] = useState(false);
  const { seq, time, decision } = receipt;
  const { title, by, key, notes, state } = rowOf(receipt);
  const isRefusal = decision === "denied" || decision === "sent_back";
  return (
    <li className="receipt" data-tone={isRefusal ? "bad" : decision === "executed" ? "good" : "plain"}>
      <div className="what">
        <strong>
          <Text>{title}</Text>
        </strong>
        <span className="muted">
          <Text>{by}</Text>
        </span>
        {showKey && key !== undefined && (
          <a href={to("operation", { key })}>
            <Text>{key}</Text>
          </a>
        )}
        {notes.map((note) => (
          <Code key={note}>{note}</Code>
        ))}
        {state && <StateBadge state={state} />}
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
