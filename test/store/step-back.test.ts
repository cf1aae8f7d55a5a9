import { describe, expect, test } from "vitest";
import { leaseCursor } from "../../src/decide/admin/cursors.ts";
import { stepBack } from "../../src/decide/admin/step-back.ts";
import { rule } from "../../src/decide/core/draft.ts";
import { INDEX } from "../../src/decide/core/indexes.ts";
import { journal } from "../../src/decide/core/journal.ts";
import { CONTROL } from "../../src/decide/core/records.ts";
import { restoreMark } from "../../src/decide/core/rights.ts";
import { keepChunk } from "../../src/decide/core/stages.ts";
import { DAY, formatTime, HOUR, SECOND } from "../../src/protocol/time.ts";
import { open, place, SQL_STORES, times, verify } from "./support.ts";

const NOW = Date.UTC(2030, 0, 1);
const AHEAD = NOW + 365 * DAY;

const delegate = rule((draft, { key, ...members }) => {
  const events = [{ event: "delegated", handoff_id: key }] as const;
  const operation = { key, from: "owner", to: "builder", revision: 0, ...members };
  journal(draft, operation, { kind: "event", decision: "recorded", actor: "owner", events: [...events] });
});

const markRestored = rule((draft) => {
  const [wentBack, hold] = [
    { at: draft.now, lostHeads: [] },
    { by: "waybill", since: draft.now },
  ];
  draft.put("control", CONTROL, { ...draft.control, wentBack, hold });
});

describe.each(SQL_STORES)("a step back on %s", (store) => {
  async function ledgerAhead() {
    const clock = { now: AHEAD };
    const ledger = await open(await place(store), { clock: () => clock.now, stepBack });
    function comeBack() {
      clock.now = NOW;
      return ledger.keepTime();
    }
    return { ledger, clock, comeBack };
  }

  test("moves more operations than one transaction takes", async () => {
    const { ledger, comeBack } = await ledgerAhead();
    await times(1100, (index) => ledger.submit(delegate, { key: `work-${index}` }));
    await comeBack();
    expect(await ledger.scan(INDEX.dueBy(NOW + HOUR), { limit: 2000 })).toHaveLength(1100);
    expect((await ledger.head()).seq).toBe(1100 + 1 + 1100);
    expect((await verify(ledger)).verified).toBe(true);
  });

  test("leaves a wait the time that it had left, and a send all of its time", async () => {
    const { ledger, clock, comeBack } = await ledgerAhead();
    const due = AHEAD + 30 * SECOND;
    await ledger.submit(delegate, {
      key: "work",
      intent: { action: "push", startedAt: AHEAD, deadline: due, checkAt: due },
      stages: [{ since: AHEAD, retryAt: due }],
      verification: { dueAt: due },
    });
    await ledger.submit(keepChunk, { id: "pack", index: 0, bytes: new Uint8Array(1) });
    const lease = (holder) => ledger.submit(leaseCursor, { name: "hook", holder, leaseMs: 30 * SECOND });
    await lease("first");
    clock.now += 20 * SECOND;
    await ledger.touch();
    await comeBack();
    expect(await ledger.get("operation", "work")).toMatchObject({
      intent: { deadline: NOW + 30 * SECOND, checkAt: NOW + 30 * SECOND },
      stages: [{ since: NOW, retryAt: NOW + 10 * SECOND }],
      verification: { dueAt: NOW + 10 * SECOND },
    });
    expect((await ledger.get("upload", "pack")).expiresAt).toBe(NOW + HOUR);
    expect(await lease("second")).toBeUndefined();
    clock.now += 10 * SECOND;
    expect(await lease("second")).toMatchObject({ lease: { holder: "second" } });
  });

  test("keeps the name by which signatures know a restore", async () => {
    const { ledger, comeBack } = await ledgerAhead();
    await ledger.submit(markRestored, undefined);
    await comeBack();
    const control = await ledger.get("control", CONTROL);
    expect(restoreMark(control)).toBe(formatTime(AHEAD));
    expect([control.wentBack.at, control.hold.since]).toEqual([NOW, NOW]);
  });
});
