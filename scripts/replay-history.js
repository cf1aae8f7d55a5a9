// Replays a repository's latest merged changes through a new broker, and prints what was flagged, as JSON.
// Usage, after a build: node scripts/replay-history.js REPOSITORY [CHANGES]
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { devNull, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { approveReview, Client, readIdentity, unsealKey } from "../dist/client/index.js";

const [repository, count = "200"] = process.argv.slice(2);
if (!repository) throw new Error("usage: node scripts/replay-history.js REPOSITORY [CHANGES]");
const BIN = join(import.meta.dirname, "../dist/bin/waybill.cjs");
const dir = mkdtempSync(join(tmpdir(), "waybill-replay-"));
const [source, upstream, home] = ["source.git", "upstream.git", "home"].map((name) => join(dir, name));
const env = {
  PATH: process.env.PATH,
  GIT_CONFIG_GLOBAL: devNull,
  XDG_STATE_HOME: join(dir, "state"),
  WAYBILL_PASSPHRASE: "for this replay only",
  WAYBILL_IDENTITY: join(home, "identities/owner.json"),
};
const run = (program, ...args) => execFileSync(program, args, { env, encoding: "utf8" }).trim();
const git = (at, ...args) => run("git", "-C", at, ...args);
const waybill = (...args) => JSON.parse(run(process.execPath, BIN, ...args, "--json"));

/** Pushes one change as its agent, on the base that it was merged into, and approves it as a person. */
async function replay(owner, { variables, git_url }, commit) {
  const branch = `agent/change-${commit.slice(0, 12)}`;
  const push = (...options) =>
    spawnSync("git", ["-C", source, "push", ...options, git_url, `${commit}:refs/heads/${branch}`], {
      env: { ...env, ...variables },
      encoding: "utf8",
    }).stderr;
  let said = push();
  if (said.includes("secret_found")) said = push("-o", "review-secrets");
  const key = /waybill wait (\S+)/.exec(said)?.[1];
  const review = key && (await owner.call("review", { key }));
  if (review?.decision !== "REVIEW") return { commit, landed: false, flags: [], secrets: [], said };
  await approveReview(owner, review, { overrideSecrets: true });
  const landed = git(upstream, "for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`) === commit;
  const [{ flags, findings }] = review.proposals;
  return { commit, landed, flags, secrets: findings };
}

function summaryOf(changes) {
  const flags = {};
  for (const { name } of changes.flatMap((change) => change.flags)) flags[name] = (flags[name] ?? 0) + 1;
  const landed = changes.filter((change) => change.landed);
  return {
    changes: changes.length,
    landed: landed.length,
    routine: landed.filter((change) => change.flags.length + change.secrets.length === 0).length,
    overridden: changes.filter(({ secrets }) => secrets.length > 0).length,
    flags,
  };
}

let broker;
try {
  git(dir, "clone", "--quiet", "--bare", resolve(repository), source);
  git(dir, "init", "--quiet", "--bare", "--initial-branch=main", upstream);
  const history = git(source, "rev-list", "--first-parent", `--max-count=${Number(count) + 1}`, "HEAD");
  const [base, ...commits] = history.split("\n").reverse();
  const moveBase = (commit) => git(source, "push", "--quiet", upstream, `${commit}:refs/heads/main`);
  moveBase(base);
  const members = ["--agent", "builder", "--human", "owner"];
  waybill("init", "--home", home, "--remote", `origin=${upstream}`, ...members, "--yes");
  const serve = [BIN, "serve", "--home", home, "--port", "0"];
  broker = spawn(process.execPath, serve, { env, stdio: ["ignore", "pipe", "ignore"] });
  const [listening] = await once(createInterface({ input: broker.stdout }), "line");
  env.WAYBILL_URL = listening.replace("listening on ", "");
  const bounds = ["--push", "origin:agent/**", "--paths", "**", "--uses", count];
  waybill("grant", "builder", ...bounds, "--ticketless", "--review");
  const agent = waybill("token", "builder");
  const owner = new Client(readIdentity(env.WAYBILL_IDENTITY), {
    url: env.WAYBILL_URL,
    unlock: async (key) => unsealKey(key, env.WAYBILL_PASSPHRASE),
  });
  const changes = [];
  for (const commit of commits) {
    const isByBot = git(source, "log", "--format=%an", `${commit}^..${commit}`).includes("[bot]");
    changes.push({ ...(await replay(owner, agent, commit)), isByBot });
    moveBase(commit);
    process.stderr.write(changes.at(-1).landed ? "." : "x");
  }
  const byPeople = summaryOf(changes.filter(({ isByBot }) => !isByBot));
  console.log(JSON.stringify({ head: commits.at(-1), all: summaryOf(changes), byPeople, changes }, null, 2));
  if (changes.some(({ landed }) => !landed)) process.exitCode = 2;
} finally {
  if (broker?.kill()) await once(broker, "close");
  rmSync(dir, { recursive: true, force: true });
}
