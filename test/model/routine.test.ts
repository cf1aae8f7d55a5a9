import { afterEach, expect, test, vi } from "vitest";
import { runModel } from "./run.ts";

/** Which safeguard is taken out. The modules below are the product's own in all else. */
const mutation = vi.hoisted(() => ({ without: undefined }));

vi.mock("../../src/decide/commit/unreviewed.ts", async (original) => {
  const real = await original();
  const reviewFault = (draft, operation, grant, move, consent) =>
    real.reviewFault(
      draft,
      operation,
      grant,
      move,
      mutation.without === "the flags" ? { flags: [] } : consent,
    );
  return { ...real, reviewFault };
});

vi.mock("../../src/decide/commit/paths.ts", async (original) => {
  const real = await original();
  const reviewPathFlags = (touched, plain, policies) =>
    real.reviewPathFlags(touched, plain, mutation.without === "review_paths" ? [] : policies);
  return { ...real, reviewPathFlags };
});

vi.mock("../../src/decide/admin/grants.ts", async (original) => {
  const real = await original();
  const endRoutineGrants = (...args) =>
    mutation.without === "the end at a denial" || real.endRoutineGrants(...args);
  return { ...real, endRoutineGrants };
});

afterEach(() => {
  mutation.without = undefined;
});

const rare =
  `refund noEffect tag narrow hold cancel giveUp release takeover repoint amend report complete noChange passOn
  leapAhead rotateKey rotateToken propose proposeOver replace resetBranch backUp approveUpFront start approve deny stopInFlight revokeGrant thirdParty repeat`.split(
    /\s+/,
  );
/** Long-lived branches, and a person who leads the work on them. */
const emphasis = {
  ...Object.fromEntries(rare.map((name) => [name, 0.1])),
  12: 200,
  leadTask: 6,
  firstPush: 2,
  clockOn: 0.3,
  claim: 4,
  lands: 20,
};
const MUST_REACH = [
  "push by the grant of an approval",
  "push by a routine grant",
  "push by a review",
  "review sent_back",
  "grant used up",
];
const MOST_RUNS = 30;

test("routine grants keep every promise", { timeout: 300_000 }, async ({ annotate }) => {
  const total = {};
  const unreached = () => MUST_REACH.filter((situation) => !total[situation]);
  const leastRuns = Number(process.env.MODEL_STEPS ?? 0) / 2500;
  for (let seed = 1; seed <= leastRuns || (seed <= MOST_RUNS && unreached().length > 0); seed++) {
    const { reached } = await runModel({ seed, emphasis });
    for (const situation of MUST_REACH)
      total[situation] = (total[situation] ?? 0) + (reached[situation] ?? 0);
  }
  await annotate(JSON.stringify(total));
  expect(unreached()).toEqual([]);
});

test.each(["the flags", "review_paths", "the end at a denial"])(
  "the model fails without %s",
  async (safeguard) => {
    mutation.without = safeguard;
    const runs = async () => {
      for (let seed = 1; seed <= MOST_RUNS; seed++) await runModel({ seed, emphasis });
    };
    await expect(runs()).rejects.toThrow(/^approved: /);
  },
);
