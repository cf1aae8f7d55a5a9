// One remote at a distant host of its own, with an equal repository beside it for plain git.
import assert from "node:assert/strict";
import { appendFileSync, cpSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { grantPushes } from "../../src/client/grants.ts";
import { claimHandoff, sendHandoff } from "../../src/client/index.ts";
import { openRunToken } from "../../src/client/run-token.ts";
import type { Bench } from "../support/bench.ts";
import { type CountedLap, distantGit, type Transport } from "../support/distant-git.ts";
import { type BenchHome, makeHome, type Served } from "../support/home.ts";
import { expectDecision } from "../support/measure.ts";
import { git } from "../support/processes.ts";
import { fastImport, history, pathOf, SMALL } from "../support/repositories.ts";
import { standInForge } from "./forge.ts";

/** Everything but the timed command has been done. */
export type Prepared = () => Promise<CountedLap>;
export type Lane = Awaited<ReturnType<typeof openLane>>;

const SETTINGS = "[user]\n\tname = builder\n\temail = builder@waybill.invalid\n[gc]\n\tauto = 0\n";

export async function openLane(bench: Bench, transport: Transport, hasTicket: boolean) {
  const name = `r-${bench.seeded.hex(8)}`;
  const root = bench.folder("host");
  const [gated, direct] = [join(root, "owner/gated.git"), join(root, "owner/direct.git")];
  await git(root, "init", "--quiet", "--bare", "--initial-branch=main", gated);
  await fastImport(gated, history(bench.seeded, SMALL));
  // Most repositories have one, and the broker can then name no ref before it has read the live ones.
  await git(gated, "tag", "v1", "main~1");
  cpSync(gated, direct, { recursive: true });
  const forge = standInForge();
  const host = await distantGit(bench, transport, root, forge.api);

  async function cloneOf(bare: string, ...options: string[]): Promise<string> {
    const dir = bench.folder("work");
    await git(dir, "clone", "--quiet", ...options, bare, ".");
    appendFileSync(join(dir, ".git/config"), `${SETTINGS}[push]\n\tdefault = current\n`);
    return dir;
  }
  const plain = host.plain(direct);
  const [plainWork, work] = [await cloneOf(direct, ...plain.options), await cloneOf(gated)];
  await git(plainWork, "remote", "set-url", "origin", plain.url);
  const branchOff = (dir: string) =>
    git(dir, "switch", "--quiet", "--no-track", "--create", `agent/op-${bench.seeded.hex(16)}`, "main");
  await branchOff(plainWork);

  /** Commits in a checkout. Gives its branch, and a check that the host has the commit there. */
  async function commit(dir: string, path = pathOf(0)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), bench.seeded.text(1024));
    await git(dir, "add", path);
    await git(dir, "commit", "--quiet", "--message", "Work");
    const [id = "", branch = ""] = (await git(dir, "rev-parse", "HEAD", "--abbrev-ref", "HEAD")).split("\n");
    const assertLanded = async () =>
      assert.equal(await git(dir === work ? gated : direct, "rev-parse", `refs/heads/${branch}`), id);
    return { id, branch, assertLanded };
  }

  async function preparePush(dir: string): Promise<Prepared> {
    const { assertLanded } = await commit(dir);
    return async () => {
      const lap = await host.time(() => git(dir, "push", "--quiet"));
      await assertLanded();
      return lap;
    };
  }

  async function send(served: Served, approve: boolean): Promise<string> {
    const key = `op-${bench.seeded.hex(16)}`;
    const push = { remote: name, branch: `agent/${key}` };
    const assignment = { key, to: "builder", purpose: `Do ${key}`, push, paths: [`${key}/**`, "src/**"] };
    expectDecision(await sendHandoff(served.owner, assignment, { approve }), "RECORDED");
    return key;
  }

  async function claim(served: Served, approve: boolean): Promise<void> {
    const key = await send(served, approve);
    expectDecision(await claimHandoff(served.builder, { key, folder: work, here: true }), "ACCEPT");
  }

  let grant: string | undefined;

  /** As `waybill run` begins: a token under a routine grant, a fetch, and a new branch. */
  async function beginRun({ owner }: Served): Promise<void> {
    const terms = { receiver: "builder", remote: name, branches: "agent/**", paths: ["**"], uses: 1000 };
    const powers = { routine: true, ticketless: true, rewrite: true, pullRequests: true, expires: "1d" };
    grant ??= expectDecision(await grantPushes(owner, { ...terms, ...powers }), "RECORDED").id;
    const run = await openRunToken(owner, { grant });
    assert("token" in run);
    await git(work, "remote", "set-url", "origin", run.gitUrl);
    await git(work, "config", "http.extraHeader", `Authorization: Bearer ${run.token}`);
    await git(work, "fetch", "--quiet");
    await branchOff(work);
  }

  return {
    ...{ name, transport, hasTicket, host, plain, work, plainWork, commit, send, claim, beginRun },
    label: `${transport}, ${hasTicket ? "with a ticket" : "no ticket"}`,
    remote: host.remote(gated, name),

    /** With a ticket, each push begins a branch. With none, it adds to the one that it has. */
    async gatedPush(served: Served): Promise<Prepared> {
      if (hasTicket) await claim(served, true);
      return preparePush(work);
    },

    async plainPush(): Promise<CountedLap> {
      if (hasTicket) await branchOff(plainWork);
      return (await preparePush(plainWork))();
    },

    /** With no ticket: gets as far as a branch whose open pull request the broker follows. */
    async settleIn(served: Served): Promise<void> {
      if (hasTicket) return;
      await beginRun(served);
      for (let pushes = 0; pushes < 2; pushes++) {
        const { id, branch, assertLanded } = await commit(work);
        await git(work, "push", "--quiet");
        await assertLanded();
        if (pushes === 0) forge.pullFrom(branch, id);
      }
    },
  };
}

/** A remote over ssh has a key for git, and a token for its forge. */
export async function homeFor(bench: Bench, lanes: readonly Lane[]): Promise<BenchHome> {
  const made = await makeHome(bench, { remotes: lanes.map(({ remote }) => remote) });
  const { home } = made;
  const remotes = { ...home.settings.remotes };
  for (const { name, host } of lanes.filter(({ transport }) => transport === "ssh")) {
    const [credential_file, ca_file] = [`${name}.token`, `${name}.pem`];
    writeFileSync(home.path(credential_file), host.web.token, { mode: 0o600 });
    writeFileSync(home.path(ca_file), host.web.ca, { mode: 0o600 });
    const settings = remotes[name];
    assert(settings);
    remotes[name] = { ...settings, credential_file, ca_file, forge_api: `${host.web.url}/api/v1` };
  }
  home.save({ ...home.settings, remotes });
  return made;
}
