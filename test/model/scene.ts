import { onTestFinished } from "vitest";
import * as act from "./acts.ts";
import { USUAL_RULES } from "./cast.ts";
import { checkEnding, toItsEnd } from "./ending.ts";
import { World } from "./world.ts";

export const BRANCH = "agent/one";
export const KEY = "work-1";

/** A claimed handoff in a world with no faults but those that the test asks for. The oracle still watches. */
export async function scene(rules = {}, terms = {}) {
  const world = new World(1);
  const { oracle, target } = world;
  Object.assign(world.usualRules, USUAL_RULES, rules);
  Object.assign(world.settings, { recovery: [], limits: {} });
  world.scheduler.isCalm = true;
  await world.open();
  onTestFinished(() => world.close());
  const run = (request) => toItsEnd(world, request);
  async function sendAndClaim(from, assignment) {
    await run(act.send(world, from, { branch: BRANCH, ...assignment }));
    const work = oracle.works.get(assignment.key);
    const token = await run(act.claim(world, work));
    const push = (commit = target.commit(target.tip(BRANCH), "src/main.ts"), options = {}) =>
      run(act.push(world, work, token, commit, options));
    return { work, token, push };
  }
  const held = await sendAndClaim("owner", { key: KEY, to: "builder", ...terms });
  return {
    ...held,
    world,
    target,
    run,
    asOwner: (name, input = {}) => run(world.call("owner", name, { key: KEY, ...input })),
    passOn: () =>
      sendAndClaim("builder", { key: "work-2", to: "tester", parent: { key: KEY, claimToken: held.token } }),
    async end() {
      await checkEnding(world);
      if (oracle.violation) throw oracle.violation;
    },
  };
}

export const codeOf = (answer) => answer.reasons?.[0].code;
export const UNREVIEWED = { needsApproval: false };
