// A day's work in a large repository, through the broker and with plain git: push, fetch, rebase and review.
import assert from "node:assert/strict";
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { claimHandoff, sendHandoff } from "../../src/client/index.ts";
import type { Bench } from "../support/bench.ts";
import { makeHome, serve } from "../support/home.ts";
import { durationOf, expectDecision, type Lap, timeOnce, timingOf } from "../support/measure.ts";
import { git, run } from "../support/processes.ts";
import { commitHeader, data, fastImport } from "../support/repositories.ts";
import { largeHost } from "./host.ts";

const SETTINGS = "[user]\n\tname = builder\n\temail = builder@waybill.invalid\n[gc]\n\tauto = 0\n";
/** The default branch starts some way back in its own history, and moves on by this many commits in each round. */
const STRIDE = 10;

async function commitThree(bench: Bench, works: string[], folder: string): Promise<void> {
  for (const name of ["one", "two", "three"]) {
    const content = bench.seeded.text(2000);
    for (const work of works) {
      mkdirSync(join(work, folder), { recursive: true });
      writeFileSync(join(work, folder, name), content);
      await git(work, "add", folder);
      await git(work, "commit", "--quiet", "--message", `Add ${name}`);
    }
  }
}

export async function largeChanges(bench: Bench): Promise<void> {
  const host = await largeHost(bench);
  const { trunk } = host;
  const rounds = bench.upTo(5, 2);
  const newest = await git(host.gated, "rev-parse", "HEAD");
  async function moveUpstream(round: number): Promise<void> {
    const other = `${commitHeader("Other work", 1_720_000_000, `other/${round}`)}from ${newest}\n`;
    const change = `M 100644 inline other.txt\n${data(bench.seeded.text(2000))}`;
    for (const bare of [host.gated, host.direct]) {
      await git(bare, "update-ref", "HEAD", `${newest}~${(rounds - round) * STRIDE}`);
      await fastImport(bare, [other + change]);
    }
  }
  await moveUpstream(0);

  const served = await serve(bench, await makeHome(bench, { remotes: [host.remote] }));
  const [gated, plain] = [bench.folder("gated"), bench.folder("plain")];
  await git(gated, "clone", "--quiet", host.gated, ".");
  await git(plain, "clone", "--quiet", ...host.plain.options, host.direct, ".");
  await git(plain, "remote", "set-url", "origin", host.plain.url);
  for (const work of [gated, plain]) appendFileSync(join(work, ".git/config"), SETTINGS);

  const rows = new Map<string, Lap[][]>();
  async function compare(name: string, ...sides: (() => Promise<unknown>)[]): Promise<void> {
    const laps = rows.get(name) ?? sides.map((): Lap[] => []);
    for (const [index, side] of sides.entries()) laps[index]?.push(await timeOnce(side));
    rows.set(name, laps);
  }

  for (let round = 1; round <= rounds; round++) {
    const key = `op-${bench.seeded.hex(16)}`;
    const branch = `agent/${key}`;
    const terms = { push: { remote: "origin", branch }, paths: [`${key}/**`], pushes: 2 };
    const sent = await sendHandoff(
      served.owner,
      { key, to: "builder", purpose: key, ...terms },
      { approve: true },
    );
    expectDecision(sent, "RECORDED");
    const claimed = await claimHandoff(served.builder, { key, folder: gated, here: true });
    assert(claimed.decision === "ACCEPT" && claimed.checkout);
    const { remote } = claimed.checkout;
    const expectLanded = async () =>
      assert.equal(await git(host.gated, "rev-parse", branch), await git(gated, "rev-parse", "HEAD"));
    await git(plain, "switch", "--quiet", "--no-track", "--create", branch, `origin/${trunk}`);
    await commitThree(bench, [gated, plain], key);

    await compare(
      "A push of three commits",
      () => git(gated, "push", "--quiet"),
      () => git(plain, "push", "--quiet", "--set-upstream", "origin", branch),
    );
    await expectLanded();

    await moveUpstream(round);
    await compare(
      "A fetch of other people's work",
      () => git(gated, "fetch", "--quiet"),
      () => git(plain, "fetch", "--quiet"),
    );

    const rebase = async (cwd: string, from: string, code: number) => {
      await git(cwd, "rebase", "--quiet", `${from}/${trunk}`);
      return (await run("git", ["push", "--force-with-lease"], { cwd, codes: [code] })).stderr;
    };
    await compare(
      "A rebase and its forced push, which the broker stages",
      async () => assert.match(await rebase(gated, remote, 1), /Staged/),
      () => rebase(plain, "origin", 0),
    );
    await compare(
      "`waybill review` of that rebase, against a local `git range-diff`",
      async () => assert.match((await served.command("owner", ["review", key])).stdout, /Add three/),
      () => git(plain, "range-diff", `origin/${trunk}`, "@{1}", "HEAD"),
    );
    const commit = await git(gated, "rev-parse", "HEAD");
    await compare("`waybill approve` of it, until it has landed", () =>
      served.command("owner", ["approve", key, "--commit", commit]),
    );
    await expectLanded();
  }

  for (const [name, sides] of rows) {
    const [ours, theirs] = sides.map((laps) => durationOf(timingOf(laps)));
    bench.report({
      name: `${name}: ${host.size}`,
      measured: theirs ? `${ours}; plain git ${theirs}` : `${ours}`,
      peakMb: served.peakMb(),
    });
  }
}
