import { BARRIER } from "../../api/vocabulary.ts";
import { startingWith, term } from "../../ledger/terms.ts";
import { DAY, formatTime, HOUR } from "../../protocol/time.ts";
import { withApprovalsVoided } from "../commit/approvals.ts";
import { fencedOut, redelivery } from "../core/attempts.ts";
import { type Draft, rule } from "../core/draft.ts";
import { journal } from "../core/journal.ts";
import { type Effect, isClosed, isExecuted, stageOf } from "../core/operation.ts";
import {
  type CheckpointFault,
  CONTROL,
  type Control,
  type Renewal,
  type StoredRegistry,
} from "../core/records.ts";
import { endGrants } from "./grants.ts";
import { handOver, setHold } from "./hold.ts";
import { install, type RegistryChange } from "./registry.ts";

export interface GoingBack {
  cause: "restored" | "behind_checkpoint";
  /** The digests of the checkpoints that showed it. */
  lostHeads: string[];
  /** The latest registry that is known, with every token void that may have been replaced since. */
  registry: RegistryChange & { version: number; source: StoredRegistry };
  renewals: [name: string, Omit<Renewal, "restore">][];
  /** Given if the key in force may have been retired in the time that was lost. */
  nextKey: { kid: string; public_key: string } | undefined;
}

/** The ledger has gone back in time, by a restore or behind a checkpoint. Nothing runs until that is settled. */
export const holdAfterRestore = rule((draft, { cause, registry, renewals, nextKey, ...found }: GoingBack) => {
  if (nextKey) handOver(draft, BARRIER, nextKey);
  const lostHeads = [...(draft.control.wentBack?.lostHeads ?? []), ...found.lostHeads];
  const wentBack = { at: draft.now, lostHeads };
  draft.put("control", CONTROL, { ...draft.control, wentBack, restores: (draft.control.restores ?? 0) + 1 });
  const hold = { by: BARRIER, since: draft.now, restored: { voided: false, registry: registry.source } };
  setHold(draft, hold, { kind: "hold", decision: cause, actor: BARRIER });
  // Their uses and revocations since the backup are lost.
  endGrants(draft, BARRIER);
  endPasses(draft);
  // Past every version that is known to have been lost, so that no proof which was signed for one holds again.
  const version = Math.max(registry.version, draft.control.registryVersion) + 1;
  install(draft, BARRIER, "restored", registry, version);
  for (const [name, renewal] of renewals) draft.put("renewal", name, { ...renewal, restore: draft.now });
});

/** A link may have been spent since the backup, and a session ended. */
function endPasses(draft: Draft): void {
  for (const id of draft.find(startingWith(term("pass")))) draft.put("pass", id, null);
}

const FAULT_SHOWN_MS = 7 * DAY;

const recentFaults = ({ checkpointFaults = [] }: Control, now: number) =>
  checkpointFaults.filter(({ at }) => now - at < FAULT_SHOWN_MS);

/** Keeps the latest fault of each place for `waybill status`. False if it was noted within the hour. */
export const noteCheckpointFault = rule((draft, fault: Omit<CheckpointFault, "at">) => {
  const recent = recentFaults(draft.control, draft.now);
  const last = recent.find((each) => each.place === fault.place && each.kind === fault.kind);
  if (last && draft.now - last.at < HOUR) return false;
  const checkpointFaults = [...recent.filter((each) => each !== last), { ...fault, at: draft.now }];
  draft.put("control", CONTROL, { ...draft.control, checkpointFaults });
  return true;
});

/** A place that can be written again needs no more attention. Junk does: somebody put it there. */
export const noteCheckpointWritten = rule((draft, { place }: { place: string }) => {
  const { control } = draft;
  const checkpointFaults = control.checkpointFaults?.filter(
    (each) => each.place !== place || each.kind !== "unwritten",
  );
  if (checkpointFaults?.length !== control.checkpointFaults?.length)
    draft.put("control", CONTROL, { ...control, checkpointFaults });
});

const WORDING = { ignored: "was ignored", unwritten: "could not be written" };

export const describeFault = ({ place, kind, cause }: Omit<CheckpointFault, "at">) =>
  `the checkpoint in ${place} ${WORDING[kind]}: ${cause}`;

export function checkpointWarnings(control: Control | undefined, now: number): string[] | undefined {
  const faults = control ? recentFaults(control, now) : [];
  return faults.length > 0
    ? faults.map((fault) => `At ${formatTime(fault.at)} ${describeFault(fault)}.`)
    : undefined;
}

/** Anything that was open may have been claimed, approved and carried out in the time that was lost. */
export const voidAfterRestore = rule(
  (draft, { key, embedded }: { key: string; embedded: string[] }): void => {
    const before = draft.get("operation", key);
    if (!before?.terms) return;
    const wasHeld = draft.claim(key)?.state === "RESERVED";
    const known = (action: string) =>
      [before.intent, ...(before.doubts ?? [])].find((effect) => effect?.action === action) ??
      stageOf(before, action);
    const doubts: Effect[] = before.terms.effects
      .filter(({ action }) => !isExecuted(before, action))
      // Work with no ticket has ended with its grant, so only a send that is known of can matter.
      .filter(({ action }) => !before.terms?.ticketless || known(action))
      .map(({ action, type }) => ({
        action,
        type,
        pins: known(action)?.pins ?? {},
        memo: known(action)?.memo,
      }));
    const operation = withApprovalsVoided(fencedOut(draft, before), embedded);

    // It may have been claimed in the time that was lost.
    draft.put("claim", key, draft.claim(key) ?? { state: "RELEASED", epoch: 0 });
    journal(
      draft,
      { ...operation, intent: undefined, doubts: doubts.length > 0 ? doubts : undefined },
      {
        kind: "restore",
        decision: "voided",
        actor: BARRIER,
        events: wasHeld && !isClosed(before) ? [redelivery(before, "restored")] : [],
        conditions: doubts.length > 0 ? { effect_unknown_from: draft.now } : undefined,
        notice: { kind: "released", by: BARRIER, text: "the broker was restored from a backup" },
      },
    );
  },
);

export const finishVoiding = rule((draft) => {
  const { control } = draft;
  if (control.hold?.restored)
    draft.put("control", CONTROL, {
      ...control,
      hold: { ...control.hold, restored: { ...control.hold.restored, voided: true } },
    });
});

/** The old key signs the first receipt, which names the new one, and the new key signs the second. */
