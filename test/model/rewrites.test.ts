import { afterEach, expect, test, vi } from "vitest";
import { MINUTE } from "../../src/protocol/time.ts";
import * as act from "./acts.ts";
import { SIGNERS } from "./cast.ts";
import { runModel } from "./run.ts";
import { BRANCH, codeOf, scene, UNREVIEWED } from "./scene.ts";
import { DELETION } from "./target.ts";

/** Which safeguard is taken out. The modules below are the product's own in all else. */
const mutation = vi.hoisted(() => ({ without: undefined }));

vi.mock("../../src/decide/commit/trail.ts", async (original) => {
  const real = await original();
  const trailFault = (...args) => {
    const fault = real.trailFault(...args);
    return fault?.code === mutation.without ? undefined : fault;
  };
  return { trailFault };
});

vi.mock("../../src/connectors/git/confirmation.ts", async (original) => {
  const real = await original();
  const confirmationOf = (pins, memo, wasSeen) =>
    real.confirmationOf(pins, mutation.without === "the rule for a step back" ? {} : memo, wasSeen);
  return { ...real, confirmationOf };
});

afterEach(() => {
  mutation.without = undefined;
});

const common = {
  12: 200,
  pushes: 3,
  replace: 6,
  propose: 2,
  approve: 4,
  claim: 4,
  reconcileLater: 6,
  late: 2,
  onTip: 4,
};
const rare = [
  ...[
    "refund",
    "noEffect",
    "narrow",
    "hold",
    "cancel",
    "deny",
    "stopInFlight",
    "release",
    "takeover",
    "repoint",
  ],
  ...["amend", "report", "complete", "noChange", "ask", "passOn", "resetBranch", "thirdParty", "landLate"],
  ...["leapAhead", "rotateKey", "approveAmiss", "claimNext", "claimAgain", "proposeOver", "repeat", "vouch"],
];
/** Long-lived branches, on which there is something to rewrite. */
const emphasis = { ...Object.fromEntries(rare.map((name) => [name, 0.15])), ...common };

// A long run: MODEL_RUNS=200 npx vitest run test/model/rewrites.test.ts -t promise
const { MODEL_SEED = 1, MODEL_RUNS } = process.env;
const MUST_REACH = ["rewrite", "branch moved backwards", "deletion", "tag"];

test("keeps every promise through rewrites, deletions and tags", {
  timeout: MODEL_RUNS ? 0 : 300_000,
}, async ({ annotate }) => {
  const total = {};
  const unreached = () => MUST_REACH.filter((situation) => !total[situation]);
  for (let run = 0; run < Number(MODEL_RUNS ?? 2) || (run < 20 && unreached().length > 0); run++) {
    const { reached } = await runModel({ seed: Number(MODEL_SEED) + run, emphasis });
    for (const [situation, count] of Object.entries(reached))
      total[situation] = (total[situation] ?? 0) + count;
  }
  await annotate(MUST_REACH.map((situation) => `${situation}: ${total[situation] ?? 0}`).join(", "));
  expect(unreached()).toEqual([]);
});

/** Scripted, since a short random run seldom gets this far. */
async function ownBranch() {
  const held = await scene(UNREVIEWED, { pushes: 6, mayReplace: true });
  const { world, target, push, asOwner } = held;
  return {
    ...held,
    force: (commit) => push(commit, { seen: target.tip(BRANCH) }),
    /** A push is held up on its way, and an operator gives it up. */
    async abandon(finding) {
      target.nextFates = ["late"];
      await push();
      world.moveClock(MINUTE);
      await asOwner("reconcile", { finding });
    },
  };
}

async function tipComesBack() {
  const { target, push, force, abandon, end } = await ownBranch();
  await push();
  const old = target.tip(BRANCH);
  await abandon("not_executed");
  await push();
  const answer = await force(old);
  await end();
  return answer;
}

async function absenceComesBack() {
  const { world, work, run, push, force, abandon, end } = await ownBranch();
  await abandon();
  await push();
  const answer = await force(DELETION);
  await run(act.reviewAndApprove(world, work, SIGNERS.owner));
  await end();
  return answer;
}

async function stepBackIsLost() {
  const { target, push, force, end } = await ownBranch();
  await push();
  const first = target.tip(BRANCH);
  await push();
  target.nextFates = ["lost"];
  const answer = await force(first);
  await end();
  return answer;
}

test.each([
  [
    "the tip that an abandoned push expects is not brought back",
    tipComesBack,
    "earlier_try_may_land",
    "earlier_try_may_land",
    /^at most once: .* landed twice/,
  ],
  [
    "a branch that an abandoned push would create is not deleted",
    absenceComesBack,
    "earlier_try_may_land",
    "earlier_try_may_land",
    /^at most once: .* landed twice/,
  ],
  [
    "a lost step back is not confirmed by its commit being under the tip",
    stepBackIsLost,
    "effect_unconfirmed",
    "the rule for a step back",
    /^no false success: /,
  ],
])("%s, and the model fails without that rule", async (_, play, code, safeguard, violation) => {
  expect(codeOf(await play())).toBe(code);
  mutation.without = safeguard;
  await expect(play()).rejects.toThrow(violation);
});
