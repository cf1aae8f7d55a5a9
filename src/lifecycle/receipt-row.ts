// What a list of receipts says of each. The console draws these words, and the broker's filter looks in the same ones.
import { sentence, spoken } from "../api/vocabulary.ts";
import { shortCommit } from "../api/wording.ts";
import { own } from "../protocol/values.ts";
import type { BrokerReceipt } from "./announcement.ts";

// biome-ignore format: a table, by kind
const TITLES: Record<string, Record<string, string>> = {
  account: { recorded: "The agent gave an account of its run", denied: "Account of a run refused" },
  amend: { amended: "Terms amended", denied: "Amendment refused" },
  approval: { approval_accepted: "Approved", lapsed: "Approvals lapsed" },
  broker_key: { retired: "The broker's key was retired", adopted: "The broker took a new key" },
  cancel: { cancelled: "Cancelled", denied: "Cancellation refused" },
  claim: { accepted: "Claimed", taken_over: "Claim taken over" },
  clock: { stepped_back: "The clock stepped back" },
  complete: { completed: "Reported as done", handed_in: "Handed in", denied: "Report of completion refused" },
  console: { signed_in: "Signed in", signed_out: "Signed out", link_issued: "Sign-in link made", landings_seen: "Unreviewed landings marked as seen" },
  dependency: { met: "Its dependencies are done", unmet: "Waits for other work", closed: "A dependency was closed", reopened: "A dependency was reopened" },
  effect: {
    staged: "Staged", intended: "About to send", under_way: "Still waiting for the answer", executed: "Landed",
    performed_by_child: "Landed under work that was passed on", errored: "Could not be sent",
    unconfirmed: "Sent, and the outcome is not known", abandoned: "Given up as not landed",
  },
  event: { denied: "Report refused" },
  follow: { seen: "Pull request changed", feedback: "News from the pull request", merged: "Pull request merged", closed: "Pull request closed" },
  grant: { granted: "Grant given", routine_ended: "Routine pushes ended" },
  hold: { held: "Everything put on hold", resumed: "Hold ended" },
  message: { told: "Message sent to the agent" },
  pause: { paused: "Agent paused", resumed: "Agent resumed" },
  reconcile: { denied: "Settling of an unknown outcome refused" },
  recovery: {
    redeliver: "Offered again", fence_and_redeliver: "Taken from its holder and offered again", verify: "Checked again",
    request_artifact: "The missing result was asked for", escalated: "Recovery left to a person",
  },
  registry: { passkey_enrolled: "Passkey enrolled", invited: "Invitation made", denied: "Change to the registry refused" },
  release: { released: "Claim released" },
  restore: { voided: "Put in doubt by a restore" },
  review: { sent_back: "Sent back" },
  send: { delivered: "Sent", denied: "Handoff refused" },
  status: { observed: "State changed with time", retimed: "State changed with the clock" },
  verification: { verified: "Outcome verified", failed: "Outcome not found", unreachable: "Outcome could not be checked" },
};

function titleOf({ kind, decision, events }: BrokerReceipt): string {
  if (kind === "event" && events) return `Reported ${events.map(({ event }) => spoken(event)).join(", ")}`;
  const plain = spoken(`${kind} ${decision === "denied" ? "refused" : decision}`);
  return own(own(TITLES, kind), decision) ?? sentence(plain);
}

export function rowOf(receipt: BrokerReceipt) {
  const { actor, decision, reasons, effect, events = [], approval, granted_by, handoff, status } = receipt;
  const causes = reasons.length > 0 ? reasons.map(({ code }) => code) : events.map(({ reason }) => reason);
  return {
    title: titleOf(receipt),
    by: `by ${approval?.approver ?? actor}${granted_by ? `, under a grant from ${granted_by}` : ""}`,
    key: handoff?.idempotency_key,
    notes: [...new Set([shortCommit(effect), ...causes])].flatMap((note) =>
      note && note !== decision ? note : [],
    ),
    state: status?.state,
  };
}

/** Undefined for a line that was damaged or edited so that no row can be made of it. The chain's check says why. */
export function readRow(line: string): BrokerReceipt | undefined {
  try {
    const receipt: BrokerReceipt = JSON.parse(line);
    const { title, key = "", notes, state = "" } = rowOf(receipt);
    const isText = [title, key, state, ...notes].every((each) => typeof each === "string");
    return isText && Number.isInteger(receipt.seq) && !Number.isNaN(Date.parse(receipt.time))
      ? receipt
      : undefined;
  } catch {
    return undefined;
  }
}

const folded = (text: string) => spoken(text).toLowerCase();

/** Whether each word of the text starts a word of the row, or of the receipt's kind, decision, actor or whole commit. */
export function rowFilter(text: string): (line: string) => boolean {
  const patterns = text
    .split(/\s+/)
    .filter(Boolean)
    .map(
      (word) => new RegExp(`(?<![\\p{L}\\p{N}])${folded(word).replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")}`, "u"),
    );
  return (line) => {
    const receipt = readRow(line);
    if (!receipt) return false;
    const { seq, kind, decision, actor, effect } = receipt;
    const { title, by, key, notes, state } = rowOf(receipt);
    const words = folded(
      [title, by, key, ...notes, state, `#${seq}`, kind, decision, actor, effect?.commit].join("\n"),
    );
    return patterns.every((pattern) => pattern.test(words));
  };
}
