import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { hasPostgres, newDatabase } from "../support/postgres.ts";
import { runModel, STEPS_PER_RUN } from "./run.ts";

// A long run: MODEL_STEPS=1000000 npx vitest run test/model/model.test.ts -t memory
// A failure names its seed; replay it with MODEL_SEED and MODEL_STEPS=2500.
const { MODEL_SEED, MODEL_STEPS } = process.env;
const FIRST_SEED = Number(MODEL_SEED ?? 1);
const MOST_RUNS = 20;
/** A second landing with no ticket takes a long life, which stops and restores seldom leave it. */
const NO_TICKET = { firstPush: 6, grant: 3, push: 2, cancel: 0.2, restore: 0.2, revokeGrant: 0.2, hold: 0.3 };
const TIMEOUT = MODEL_STEPS ? 0 : 300_000;

/** A model that never gets to these proves nothing about them. */
const MUST_REACH = [
  "landing",
  "late landing",
  "further push",
  "approved up front",
  "push after a dependency",
  "push passed on",
  "push by a grant",
  "push by a quorum",
  "push by a passkey",
  "push by an override",
  "push of started work",
  "push with no ticket by a grant",
  "push with no ticket by an approval",
  "further push with no ticket",
  "run opened",
  "grant used up",
  "grant revoked",
  "effect unconfirmed",
  "effect abandoned",
  "claim taken_over",
  "claim next",
  "release released",
  "recovery fence_and_redeliver",
  "review sent_back",
  "amend amended",
  "question answered",
  "no change",
  "cancel cancelled",
  "registry applied",
  "hold resumed",
  "crash in mid-flight",
  "batch",
  "finished at the end",
  "repeat done",
  "wait done",
  "landing reset",
  "landing deleted",
  "approve kept for resume",
  "approve kept for retry",
  "approve refused",
  "approve unknown",
  "cancel in flight",
  "deny in flight",
  "request to blind",
  "request to readable",
  "request to keyed",
  "request to keyedBlind",
  "key honoured",
  "request passed on",
  "effect performed_by_child",
  "stage dropped as handoff_expired",
  "stage dropped as target_changed",
  "approval lapsed",
  "landing forgotten",
  "old packet refused",
  "old approval refused",
  "effect after a restore",
  "token renewed",
  "old token refused",
  "key rotated",
  "broker_key adopted",
  "clock back a little",
  "clock back from a leap",
];

test(
  "keeps every promise in memory, and reaches each hard case",
  async ({ annotate }) => {
    const total = {};
    const unreached = () => MUST_REACH.filter((situation) => !total[situation]);
    const steps = Number(MODEL_STEPS ?? 3 * STEPS_PER_RUN);
    // Any change to the broker shifts the interleavings, so a rare case gets a few more runs to turn up in.
    const mayGoOn = (run) => !MODEL_STEPS && run < MOST_RUNS && unreached().length > 0;
    for (let run = 0; run * STEPS_PER_RUN < steps || mayGoOn(run); run++) {
      const emphasis = !MODEL_STEPS && run % 2 === 1 ? NO_TICKET : undefined;
      const { reached } = await runModel({ seed: FIRST_SEED + run, emphasis });
      for (const [situation, count] of Object.entries(reached))
        total[situation] = (total[situation] ?? 0) + count;
    }
    await annotate(MUST_REACH.map((situation) => `${situation}: ${total[situation] ?? 0}`).join(", "));
    if (!MODEL_STEPS || steps >= MOST_RUNS * STEPS_PER_RUN) expect(unreached()).toEqual([]);
  },
  TIMEOUT,
);

function newSqliteFile() {
  const dir = mkdtempSync(join(tmpdir(), "waybill-model-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return join(dir, "ledger.sqlite");
}

test.for([
  { store: "SQLite", newLedger: newSqliteFile, byDefault: STEPS_PER_RUN, isAvailable: true },
  { store: "PostgreSQL", newLedger: newDatabase, byDefault: 1000, isAvailable: hasPostgres },
])("keeps every promise with two brokers on $store", { timeout: TIMEOUT }, async (row, { skip }) => {
  skip(!row.isAvailable);
  let seed = FIRST_SEED;
  for (let left = Number(MODEL_STEPS ?? row.byDefault); left > 0; left -= STEPS_PER_RUN) {
    const steps = Math.min(left, STEPS_PER_RUN);
    const { reached } = await runModel({ seed: seed++, steps, location: await row.newLedger() });
    if (!MODEL_STEPS) expect(reached.landing).toBeGreaterThan(0);
  }
});

test("a seed gives the same decisions again", async () => {
  const run = async () => (await runModel({ seed: FIRST_SEED, steps: 400 })).decisions;
  expect(await run()).toEqual(await run());
});
