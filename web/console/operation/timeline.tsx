import { useMemo, useState } from "react";
import type { BrokerReceipt } from "../../../src/lifecycle/announcement.ts";
import { Code, counted } from "../../shared/text.tsx";
import { searchOf } from "../api.ts";
import { ReceiptRow } from "../parts/receipt.tsx";
import { Loaded, Panel } from "../parts/states.tsx";
import { useLiveText } from "../queries.ts";

const RECENT = 100;

interface Attempt {
  /** Absent for refusals that came before anything was delegated. */
  id: string | undefined;
  number: number;
  receipts: BrokerReceipt[];
}

function attemptsIn(chain: string): Attempt[] {
  const attempts: Attempt[] = [{ id: undefined, number: 0, receipts: [] }];
  for (const line of chain.split("\n").filter(Boolean)) {
    const receipt: BrokerReceipt = JSON.parse(line);
    const delegated = receipt.events?.find(({ event }) => event === "delegated");
    if (delegated) attempts.push({ id: delegated.handoff_id, number: attempts.length, receipts: [] });
    attempts.at(-1)?.receipts.push(receipt);
  }
  return attempts.filter(({ receipts }) => receipts.length > 0);
}

function AttemptSteps({ attempt: { id, number, receipts } }: { attempt: Attempt }) {
  const [shown, setShown] = useState(RECENT);
  return (
    <>
      <h3 className="attempt">
        {id === undefined ? "Before the first attempt" : `Attempt ${number}`} <Code>{id}</Code>
      </h3>
      {receipts.length > shown && (
        <button type="button" onClick={() => setShown(shown * 4)}>
          Show more of {counted(receipts.length - shown, "earlier receipt")}
        </button>
      )}
      <ol className="plain timeline">
        {receipts.slice(-shown).map((receipt) => (
          <ReceiptRow key={receipt.seq} receipt={receipt} />
        ))}
      </ol>
    </>
  );
}

export function Timeline({ id }: { id: string }) {
  const chain = useLiveText(`/v1/receipts?${searchOf({ key: id })}`);
  const attempts = useMemo(() => attemptsIn(chain.data ?? ""), [chain.data]);
  return (
    <Panel title="Timeline">
      <Loaded query={chain}>
        {() => attempts.map((attempt) => <AttemptSteps key={attempt.number} attempt={attempt} />)}
      </Loaded>
    </Panel>
  );
}
