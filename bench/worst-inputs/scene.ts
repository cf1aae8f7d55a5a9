// A new broker for each worst input, with a bystander whose waits are the row's result.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { type Assignment, claimHandoff, type Review, sendHandoff } from "../../src/client/index.ts";
import { type Bench, figure } from "../support/bench.ts";
import { enqueue } from "../support/fill.ts";
import { type HomeOptions, makeHome, serve } from "../support/home.ts";
import { expectDecision } from "../support/measure.ts";
import { git, run, startHelper } from "../support/processes.ts";
import { commitHeader, data, fastImport } from "../support/repositories.ts";
import type { Waits } from "./bystander.ts";

const LONGEST_WAIT_MS = 100;
/** Enough for a minute. */
const BYSTANDER_CLAIMS = 1200;

export const MIB = 2 ** 20;

export type Scene = Awaited<ReturnType<typeof openScene>>;
type Terms = Partial<Assignment>;

export const pushTo = (key: string, paths = ["src/**"]): Terms => ({
  push: { remote: "origin", branch: `agent/${key}` },
  paths,
});

/** The code of a refusal's first reason, or else the decision. */
export const outcomeOf = (answer: { decision: string; reasons?: { code: string }[] | undefined }) =>
  (answer.decision === "REJECT" && answer.reasons?.[0]?.code) || answer.decision;

export async function openScene(bench: Bench, options?: HomeOptions) {
  const made = await makeHome(bench, options);
  const keys = await enqueue(bench, made, BYSTANDER_CLAIMS);
  const served = await serve(bench, made);
  const bystander = await startHelper<Waits>(bench, "bystander", [
    served.url,
    made.identities.builder.token,
    ...keys,
  ]);

  async function send(key: string, terms: Terms = {}): Promise<void> {
    expectDecision(await sendHandoff(served.owner, { key, to: "heavy", purpose: key, ...terms }), "RECORDED");
  }
  return {
    ...served,
    send,

    /** Sends work to `heavy` and claims it. Gives what its holder's requests need. */
    async claim(key: string, terms?: Terms) {
      await send(key, terms);
      const held = { key, claim_token: bench.seeded.claimToken() };
      expectDecision(await served.heavy.call("claim", held), "ACCEPT");
      return held;
    },

    /** The same for a push of these paths. Gives the clone. */
    async clone(key: string, paths?: string[]): Promise<string> {
      await send(key, pushTo(key, paths));
      const clone = bench.folder("clone");
      expectDecision(await claimHandoff(served.heavy, { key, clone, folder: clone }), "ACCEPT");
      return clone;
    },

    async review(key: string): Promise<Review> {
      const review = await served.owner.call("review", { key });
      assert(review.decision === "REVIEW", `${key} awaits no review: ${outcomeOf(review)}`);
      return review;
    },

    /** Reports how long others waited during `work`, which throws unless its own result is right. It ends the broker. */
    async watch(name: string, work: () => Promise<unknown>): Promise<void> {
      await bystander({});
      await work();
      const { healthMs, claimMs } = await bystander({});
      bench.report({
        name,
        measured: `\`/healthz\` ${figure(healthMs)} ms, a claim ${figure(claimMs)} ms`,
        result: { value: Math.max(healthMs, claimMs), unit: "ms of waiting", atMost: LONGEST_WAIT_MS },
        peakMb: served.peakMb(),
      });
      await served.stop();
    },
  };
}

/** Commits these files on the clone's branch, without writing them to its work tree. */
export async function commit(clone: string, files: [path: string, content: string][]): Promise<void> {
  const branch = await git(clone, "branch", "--show-current");
  const header = commitHeader("Change much", 1_720_000_000, branch);
  const changes = files.map(([path, content]) => `M 100644 inline ${path}\n${data(content)}`);
  await fastImport(clone, [`${header}from refs/heads/${branch}^0\n${changes.join("")}`]);
}

/** Neither a refused push nor a staged one lands, so git exits 1. */
export async function expectPush(clone: string, told: RegExp): Promise<void> {
  assert.match((await run("git", ["push"], { cwd: clone, codes: [1] })).stderr, told);
}

export async function until(what: string, isSo: () => boolean | Promise<boolean>): Promise<void> {
  for (const end = Date.now() + 20_000; !(await isSo()); await sleep(100))
    assert(Date.now() < end, `waited 20 s in vain until ${what}`);
}
