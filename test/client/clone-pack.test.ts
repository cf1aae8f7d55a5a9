import { randomBytes } from "node:crypto";
import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { copyClonePack } from "../../src/client/clone-pack.ts";
import { GitConfig } from "../../src/client/git-config.ts";
import { listen } from "../connectors/git/harness.ts";
import { git, tempFolder, tryGit } from "../support/git.ts";
import { eventually, makeWorld } from "../support/world.ts";

const packsIn = (dir) => readdirSync(join(dir, ".git/objects/pack"));
const has = async (dir, id) => (await tryGit(dir, ["cat-file", "-e", id])).code === 0;

const cacheOf = ({ home }) => join(home, "cache", readdirSync(join(home, "cache"))[0]);

/** The files of the packs that a broker keeps for new clones. */
function keptBy(world) {
  const root = join(cacheOf(world), "clone-packs");
  const paths = existsSync(root) ? readdirSync(root, { recursive: true }) : [];
  return paths.filter((path) => path.endsWith(".pack")).map((path) => join(root, path));
}
const copiedInto = (dir, world) =>
  keptBy(world).some((path) => packsIn(dir).includes(path.split("/").at(-1)));

async function accessOf(work) {
  const url = await git(work, "remote", "get-url", "origin");
  return { url, header: await git(work, "config", "--get-urlmatch", "http.extraHeader", url) };
}

async function askForPack(work, other = undefined) {
  const { url, header } = await accessOf(work);
  return fetch(`${url}/clone-pack`, { headers: { authorization: other ?? header.replace(/^.*?: /, "") } });
}

async function plainClone(work) {
  const [{ url, header }, dir] = [await accessOf(work), tempFolder()];
  await git(dir, "clone", "--quiet", "--bare", "--config", `http.extraHeader=${header}`, url, ".");
  return dir;
}

test("a large repository's clone starts from a ready pack, is whole, and holds nothing that was purged", async () => {
  const world = await makeWorld();
  const { bare, head } = world.repo;
  const small = await world.handoff("small");
  expect(keptBy(world)).toEqual([]);

  await git(world.repo.work, "config", "core.compression", "0");
  const kept = await world.moveUpstream("main", { "large.bin": randomBytes(4.1 * 2 ** 20) });
  const secret = await world.moveUpstream("main", { "src/leak.txt": "a secret\n" });
  const side = await world.moveUpstream("side", { "src/side.txt": "side\n" });
  await git(bare, "tag", "--annotate", "--message", "First", "v1", head);
  const released = await git(bare, "commit-tree", "-m", "On no branch", `${head}^{tree}`);
  await git(bare, "tag", "v0", released);
  await git(small, "fetch", "--quiet");

  const first = await world.handoff("first");
  expect(copiedInto(first, world)).toBe(true);
  expect(await git(first, "rev-parse", "HEAD", "origin/side", "v1^{}")).toBe([secret, side, head].join("\n"));

  expect(await git(first, "rev-parse", "v0")).toBe(released);

  // A plain clone has the broker write a bitmap, which all that follows is served with.
  await plainClone(first);
  const packs = join(cacheOf(world), "mirror.git/objects/pack");
  const written = () => existsSync(join(packs, "multi-pack-index")) && readdirSync(packs);
  const bitmap = join(
    packs,
    (await eventually(written)).find((name) => name.endsWith(".bitmap")),
  );

  // The same pack serves once the branch has moved on.
  const before = keptBy(world);
  const later = await world.moveUpstream("main", { "src/later.txt": "later\n" });
  const second = await world.handoff("second", "--approve");
  expect([keptBy(world), copiedInto(second, world)]).toEqual([before, true]);
  expect(await git(second, "rev-parse", "HEAD", "origin/main")).toBe(`${later}\n${later}`);
  const { commit } = await world.push(second, { "src/a.js": "1" });
  expect(await world.tip("agent/second")).toBe(commit);

  await git(bare, "update-ref", "refs/heads/main", kept);
  for (const branch of ["agent/second", "side"]) await git(bare, "update-ref", "-d", `refs/heads/${branch}`);
  const third = await world.handoff("third");
  expect([copiedInto(third, world), existsSync(before[0])]).toEqual([true, false]);
  expect(await Promise.all([kept, secret, side].map((id) => has(third, id)))).toEqual([true, false, false]);

  const plain = await plainClone(third);
  expect(await Promise.all([kept, secret, side].map((id) => has(plain, id)))).toEqual([true, false, false]);

  for (const file of [...keptBy(world), bitmap]) {
    chmodSync(file, 0o600);
    writeFileSync(file, readFileSync(file).fill(7, 40, 80));
  }
  const fourth = await world.handoff("fourth");
  expect([copiedInto(fourth, world), existsSync(bitmap)]).toEqual([true, false]);

  expect((await askForPack(fourth, "Bearer ct_unknown")).status).toBe(403);
  await world.must("owner", "cancel", "fourth");
  expect((await askForPack(fourth)).status).toBe(403);

  await world.broker.stop();
  for (const clone of [second, fourth]) await git(clone, "fsck", "--strict");
  expect(await git(fourth, "rev-list", "--count", "HEAD")).toBe("2");
});

test("a pack that is damaged, cut short or unwanted leaves nothing behind", async () => {
  const source = tempFolder();
  await git(source, "init", "--quiet");
  await git(source, "commit", "--quiet", "--allow-empty", "--message", "Start");
  await git(source, "repack", "-adq");
  const commit = await git(source, "rev-parse", "HEAD");
  const [pack, index] = [".pack", ".idx"].map((ending) =>
    readFileSync(
      join(
        source,
        ".git/objects/pack",
        packsIn(source).find((name) => name.endsWith(ending)),
      ),
    ),
  );
  const heading = { branch: "main", commit, pack_bytes: pack.length, index_bytes: index.length };
  const whole = Buffer.concat([Buffer.from(`${JSON.stringify(heading)}\n`), pack, index]);
  const flipped = (fromEnd) => whole.map((byte, at) => (at === whole.length - fromEnd ? ~byte : byte));
  let body: Uint8Array;
  const url = await listen(createServer((_request, response) => response.end(body)));

  async function copy(answer, setting = undefined) {
    const dir = tempFolder();
    await git(dir, "init", "--quiet");
    if (setting) await git(dir, "config", setting, "true");
    body = answer;
    await copyClonePack(dir, await GitConfig.open(dir), url, "token");
    return [packsIn(dir).length, await git(dir, "for-each-ref", "--format=%(objectname)")];
  }
  expect(await copy(whole)).toEqual([2, commit]);
  for (const answer of [
    flipped(100),
    flipped(index.length + 50),
    whole.subarray(0, -1),
    Buffer.from("<html>\n"),
  ])
    expect(await copy(answer)).toEqual([0, ""]);
  expect(await copy(whole, "transfer.fsckObjects")).toEqual([0, ""]);
});
