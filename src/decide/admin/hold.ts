import type { Answer } from "../../api/views.ts";
import { listed, reason } from "../../protocol/reasons.ts";
import { type Caller, type Draft, requestRule, StaleCheck } from "../core/draft.ts";
import { pauseOf } from "../core/holds.ts";
import { INDEX } from "../core/indexes.ts";
import { note, refuse } from "../core/journal.ts";
import { CONTROL, type Hold } from "../core/records.ts";
import { notPermitted } from "../core/rights.ts";

/** The time alone repeats while the ledger waits for a clock that stepped back, and the receipt after a restore. */
export const holdId = ({ receipt = 0, since }: Hold) => `${receipt}-${since}`;

export function setHold(draft: Draft, hold: Hold | undefined, entry: Parameters<typeof note>[2]): Answer {
  draft.put("control", CONTROL, { ...draft.control, hold: hold && { ...hold, receipt: draft.nextSeq } });
  return { decision: "RECORDED", receipt: note(draft, undefined, entry) };
}

/** The stop switch. From this receipt on, no claim is admitted and no intent recorded. */
export const hold = requestRule((draft, { caller }: { caller: Caller }) => {
  const actor = caller.name;
  if (!caller.isOperator)
    return refuse(draft, { kind: "hold", actor }, notPermitted("an operator", "put the broker on hold"));
  if (draft.control.hold) return { decision: "UNCHANGED" };
  return setHold(draft, { by: actor, since: draft.now }, { kind: "hold", decision: "held", actor });
});

function setPauses(draft: Draft, pauses: Hold[], entry: Parameters<typeof note>[2]): Answer {
  draft.put("control", CONTROL, { ...draft.control, pauses: pauses.length > 0 ? pauses : undefined });
  return { decision: "RECORDED", receipt: note(draft, undefined, entry) };
}

/** The same switch, for one agent's work and all that it passes on. `isAgent` is by the caller's registry. */
export const pause = requestRule(
  (draft, { caller, agent, isAgent }: { caller: Caller; agent: string; isAgent: boolean }) => {
    const request = { kind: "pause", actor: caller.name, details: { agent } };
    if (!caller.isOperator) return refuse(draft, request, notPermitted("an operator", "pause an agent"));
    if (pauseOf(draft.control, agent)) return { decision: "UNCHANGED" };
    if (!isAgent) return refuse(draft, request, noSuchAgent(agent));
    const begun = { agent, by: caller.name, since: draft.now, receipt: draft.nextSeq };
    return setPauses(draft, [...(draft.control.pauses ?? []), begun], { ...request, decision: "paused" });
  },
);

/** A pause outlasts its agent's revocation, so that revoking an agent never lets out what it had passed on. */
export const endPause = requestRule(
  (draft, { caller, agent, isAgent, ends, signedWith }: Resumption & { agent: string; isAgent: boolean }) => {
    const request = { kind: "pause", actor: caller.name, details: { agent, signed_with: signedWith } };
    const paused = pauseOf(draft.control, agent);
    if (!caller.isOperator) return refuse(draft, request, notPermitted("an operator", "resume"));
    if (!paused) return isAgent ? { decision: "UNCHANGED" } : refuse(draft, request, noSuchAgent(agent));
    if (ends !== holdId(paused))
      return refuse(draft, request, reason("proof_invalid", "this pause began after the request was signed"));
    const others = draft.control.pauses?.filter((each) => each.agent !== agent) ?? [];
    return setPauses(draft, others, { ...request, decision: "resumed" });
  },
);

const noSuchAgent = (name: string) => reason("no_such_agent", `the registry has no agent called ${name}`);

interface Resumption {
  caller: Caller;
  /** The kid of the key or passkey that signed the request. */
  signedWith: string;
  registryConfirmed: boolean;
  /** The hold that the operator signed to end. Null says that they saw none. */
  ends: string | null;
}

export const resume = requestRule((draft, { caller, registryConfirmed, ends, signedWith }: Resumption) => {
  const request = { kind: "hold", actor: caller.name };
  const { hold, registryVersion } = draft.control;
  if (!caller.isOperator) return refuse(draft, request, notPermitted("an operator", "resume"));
  if (!hold) return { decision: "UNCHANGED" };
  if (ends !== holdId(hold))
    return refuse(
      draft,
      request,
      reason("proof_invalid", "the broker was put on hold again after this request was signed"),
    );
  if (hold.restored) {
    const inDoubt = draft.find(INDEX.inDoubt);
    const unsettled = [
      ...(hold.restored.voided
        ? []
        : ["the broker is still listing the work that the restore left in doubt; try again in a moment"]),
      ...(inDoubt.length > 0 ? [`not reconciled yet: ${listed(inDoubt)}`] : []),
      ...(registryConfirmed || hold.restored.registry === "ledger"
        ? []
        : ["the registry may lack its latest changes, and has not been confirmed"]),
    ];
    if (unsettled.length > 0)
      return refuse(draft, request, ...unsettled.map((text) => reason("restore_unsettled", text)));
  }
  const details = { registry_confirmed: hold.restored && registryVersion, signed_with: signedWith };
  return setHold(draft, undefined, { ...request, decision: "resumed", details });
});

export function handOver(draft: Draft, actor: string, key: { kid: string; public_key: string }): Answer {
  const heading = { kind: "broker_key", actor, reasons: [] };
  draft.put("control", CONTROL, { ...draft.control, chainKid: key.kid });
  draft.receipt({ ...heading, decision: "retired", next_key: key });
  return { decision: "RECORDED", receipt: draft.receipt({ ...heading, decision: "adopted" }) };
}

export const rotateBrokerKey = requestRule(
  (
    draft,
    { caller, retiring, key }: { caller: Caller; retiring: string; key: { kid: string; public_key: string } },
  ) => {
    // Another broker has been first, and this one looks again.
    if ((draft.control.chainKid ?? retiring) !== retiring) throw new StaleCheck();
    return handOver(draft, caller.name, key);
  },
);
