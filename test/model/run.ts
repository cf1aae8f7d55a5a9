import { checkEnding } from "./ending.ts";
import { makeMove } from "./moves.ts";
import { World } from "./world.ts";

/** A long test is many runs of this length, each on a new ledger, so that a failure is quick to replay. */
export const STEPS_PER_RUN = 2500;
const CRASHES_PER_STEP = 0.004;
const RECEIPTS_SHOWN = 30;

function summaryOf({ seq, time, kind, decision, actor, handoff, reasons, effect, late }) {
  const short = (id = "") => id.replace(/^0+/, "");
  return [
    `${seq} ${time} ${handoff?.idempotency_key ?? "-"} ${kind} ${decision} by ${actor}`,
    effect?.commit && `${effect.action ?? ""} ${short(effect.expected_old)}..${short(effect.commit)}`,
    effect?.endpoint && `${effect.endpoint} ${effect.request_sha256?.slice(0, 6)}`,
    late && "late",
    ...reasons.map(({ code }) => code),
  ]
    .filter(Boolean)
    .join(" ");
}

/** The last receipts of the work that a violation names, and those that bear on all work. */
function storyOf({ chain }, message) {
  const [key] = /work-\d+|w-[0-9a-f]{12}/.exec(message) ?? [];
  return chain
    .map(({ receipt }) => receipt)
    .filter(({ handoff }) => !key || !handoff || handoff.idempotency_key === key)
    .slice(-RECEIPTS_SHOWN)
    .map(summaryOf)
    .join("\n");
}

/**
 * One run. A step starts a request, lets one that was held back go on, or changes the world around them.
 * Throws the first promise that is broken.
 */
export async function runModel({ seed, steps = STEPS_PER_RUN, location, emphasis }) {
  const world = new World(seed, location, emphasis);
  const { scheduler, oracle, random } = world;
  try {
    await world.open();
    for (; scheduler.step < steps && !oracle.violation; scheduler.step++) {
      if (random.chance(CRASHES_PER_STEP)) await world.crash();
      else if (!(random.chance(0.8) && (await scheduler.resumeOne()))) await makeMove(world);
      await scheduler.settle();
    }
    if (!oracle.violation) await checkEnding(world);
  } finally {
    await world.close();
  }
  const { violation, reached, chain } = oracle;
  if (!violation) return { reached, decisions: chain.map(({ receipt }) => summaryOf(receipt)) };
  violation.message += `\nat step ${scheduler.step} of MODEL_SEED=${seed}\n${storyOf(oracle, violation.message)}`;
  throw violation;
}
