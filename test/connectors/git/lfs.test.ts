import { randomBytes } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { grantPushes } from "../../../src/client/grants.ts";
import { sendHandoff } from "../../../src/client/send.ts";
import { commitFiles, git, tryGit } from "../../support/git.ts";
import { lacksGitTools } from "../../support/git-tools.ts";
import { gitWithLfs, lfsHost, pointerTo, sha256, TRACKED } from "../../support/lfs.ts";
import { makeWorld, UPSTREAM_TOKEN } from "../../support/world.ts";
import { SECRETS } from "../secrets/made-up-secrets.ts";

const [[, , KEY], [, , OLD_KEY]] = SECRETS;
const OLD = `Notes\n${OLD_KEY}\n`;

async function lfsWorld(settings = {}) {
  const host = await lfsHost();
  const files = { ...TRACKED, "a.md": "A\n", "old.bin": pointerTo(OLD) };
  const world = await makeWorld({ repository: { files }, via: host.via, settings });
  host.objects.set(sha256(OLD), Buffer.from(OLD));
  const user = gitWithLfs();
  const send = (key, ...flags) =>
    world.must("owner", "send", "builder", key, "--key", key, "--push", `origin:agent/${key}`, ...flags);
  const claim = (key) => world.run("builder", ["claim", key, "--clone", key], { env: user.env });
  async function handoff(key, ...flags) {
    await send(key, ...flags);
    expect((await claim(key)).code).toBe(0);
    return join(world.dir, key);
  }
  return { host, world, user, send, claim, handoff };
}

describe.skipIf(lacksGitTools)("Git LFS through the broker", () => {
  test("a staged file is unknown to the upstream, outlives a restart, and is confirmed before the branch moves", async () => {
    const { host, world, user, send, claim } = await lfsWorld();
    const work = join(world.dir, "art");
    await send("art");
    host.objects.clear();
    expect((await claim("art")).stderr).toContain("Run the same command again");
    host.objects.set(sha256(OLD), Buffer.from(OLD));
    expect((await claim("art")).code).toBe(0);
    expect(readFileSync(join(work, "old.bin"), "utf8")).toBe(OLD);

    const art = randomBytes(2 * 2 ** 20);
    const commit = await user.commit(work, { "art.bin": art, "copy.bin": art });
    expect((await user.run(work, "push")).stderr).toContain("staged: waiting for");
    await world.broker.stop("SIGKILL");
    rmSync(join(world.home, "cache"), { recursive: true });
    await world.start();
    const [proposal] = (await world.client("owner").call("review", { key: "art" })).proposals;
    expect(proposal.description.lfs).toEqual([
      { path: "art.bin", bytes: art.length, sha256: sha256(art), uploaded: true },
    ]);
    expect(proposal.flags.map(({ name }) => name)).toContain("lfs");
    expect(JSON.stringify(host.heard)).not.toMatch(new RegExp(`upload|PUT|${sha256(art)}`));

    // It says that it has stored the first upload, and has not.
    const tips = [];
    host.onUpload = async () => tips.push(await world.tip("agent/art")) > 1;
    expect((await world.ask("owner", "approve", "art", "--commit", commit)).json.result).toBe("kept");
    await world.reaches("art", "verified");
    expect(tips).toEqual([undefined, undefined]);
    expect([sha256(host.objects.get(sha256(art))), await world.tip("agent/art")]).toEqual([
      sha256(art),
      commit,
    ]);

    expect(host.heard.storage.join()).toContain("x-signed");
    expect(host.heard.storage.join().toLowerCase()).not.toContain("authorization");
    const receipts = await world.receipts();
    expect(receipts.findLast(({ observed }) => observed).observed).toMatchObject({
      lfs_objects: 1,
      lfs_bytes: art.length,
    });
    expect(JSON.stringify(receipts) + world.broker.log).not.toContain(UPSTREAM_TOKEN);
  });

  test("what is too large, secret, missing, unsigned or stopped goes nowhere", async () => {
    const { host, world, user, handoff } = await lfsWorld({ limits: { pack_bytes: 400_000 } });
    const work = await handoff("k", "--no-lfs");
    async function attempt(files, ...options) {
      await user.must(work, "reset", "--quiet", "--hard", "origin/main");
      await user.commit(work, files);
      const { stdout, stderr } = await user.run(work, "push", ...options);
      return stdout + stderr;
    }
    expect(await attempt({ "a.bin": "text" })).toMatch(/lfs_unsupported.*amend k --lfs/s);
    expect(await attempt({ "a.bin": "text" }, "--no-verify")).toContain("not signed with Git LFS uploads");
    await world.must("owner", "amend", "k", "--lfs");

    expect(await attempt({ "a.bin": "text" }, "--no-verify")).toMatch(/lfs_object_missing.*git lfs push/s);
    expect(await attempt({ "a.bin": randomBytes(400_001) })).toContain("pack_too_large");
    expect(await attempt({ "a.bin": randomBytes(300_000), plain: randomBytes(150_000) })).toContain(
      "pack_too_large",
    );
    expect(await attempt({ "a.bin": `${"A line of text\n".repeat(20_000)}${KEY}\n` })).toMatch(
      /secret_found.*a\.bin line 200\d\d/,
    );
    host.isOffered = false;
    expect(await attempt({ "a.bin": "text" })).toContain("does not offer Git LFS");
    host.isOffered = true;

    const url = `${await git(work, "remote", "get-url", "origin")}/info/lfs/objects`;
    const authorization = (await git(work, "config", "--get-urlmatch", "http.extraHeader", url)).split(
      ": ",
    )[1];
    const put = (path, body) => fetch(`${url}/${path}`, { method: "PUT", headers: { authorization }, body });
    for (const [path, body] of [
      [`${sha256("right")}/5`, "wrong"],
      [`${sha256("right")}/4`, "right"],
      ["..%2f/5", "right"],
    ])
      expect((await put(path, Buffer.from(body))).status).toBe(400);
    // There is room for two of these, so the first makes way.
    const contents = [1, 2, 3].map(() => randomBytes(190_000));
    const objects = contents.map((content) => ({ oid: sha256(content), size: content.length }));
    for (const [index, { oid, size }] of objects.entries()) await put(`${oid}/${size}`, contents[index]);
    const headers = { authorization, "content-type": "application/vnd.git-lfs+json; charset=utf-8" };
    const body = JSON.stringify({ operation: "upload", objects: objects.slice(0, 2) });
    const batch = await (await fetch(`${url}/batch`, { method: "POST", headers, body })).json();
    expect(batch.objects.map(({ actions }) => actions !== undefined)).toEqual([true, false]);
    await commitFiles(work, { "b.bin": pointerTo("right") });
    expect((await tryGit(work, ["push", "--no-verify"])).stderr).toContain("lfs_object_missing");

    // The secret that this file held before is not the push's doing.
    expect(await attempt({ "old.bin": `${OLD}More\n` })).toContain("staged: waiting for");
    expect(JSON.stringify(host.heard)).not.toMatch(/upload|PUT/);
    host.onUpload = async () => Boolean(await world.client("owner").call("cancel", { key: "k" }));
    const approved = await world.ask(
      "owner",
      "approve",
      "k",
      "--commit",
      await git(work, "rev-parse", "HEAD"),
    );
    expect(approved.json.result).toBe("refused");
    expect([host.objects.size, await world.tip("agent/k")]).toEqual([2, undefined]);
  });

  test("a grant without LFS covers no push that uses it, and begins none", async () => {
    const { world, user, handoff } = await lfsWorld();
    const terms = {
      receiver: "builder",
      remote: "origin",
      branches: "agent/**",
      paths: ["**"],
      uses: 5,
      expires: "1d",
    };
    const { id } = await grantPushes(world.client("owner"), { ...terms, start: true });
    const work = await handoff("k");
    await user.commit(work, { "a.bin": "text" });
    expect((await user.run(work, "push")).stderr).toContain("staged: waiting for");
    const push = { remote: "origin", branch: "agent/own" };
    const own = {
      key: "own",
      to: "builder",
      purpose: "Own",
      push,
      expires: "1h",
      grant: { id, base: "main", lfs: true },
    };
    expect((await sendHandoff(world.client("builder"), own)).reasons).toMatchObject([
      { code: "exceeds_grant", message: expect.stringContaining("lfs") },
    ]);
    await grantPushes(world.client("owner"), { ...terms, lfs: true });
    await user.commit(work, { "b.bin": "more" });
    expect((await user.run(work, "push")).stderr).toContain("Landed");
  });
});
