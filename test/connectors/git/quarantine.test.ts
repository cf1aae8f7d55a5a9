import { createHash, randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { describe, expect, test, vi } from "vitest";
import { gitConnector } from "../../../src/connectors/git/connector.ts";
import { commitFiles, git, tempFolder, tryGit } from "../../support/git.ts";
import { BRANCH, httpProject, open, packOf, project, propose, refusalOf, TOKEN, tipIn } from "./harness.ts";

const codeOf = async (promise) => (await refusalOf(promise)).code;
const write = async (work, input, ...args) => (await tryGit(work, args, { input })).stdout.trim();
const pointer = (seed) =>
  `version https://git-lfs.github.com/spec/v1\noid sha256:${seed.repeat(64)}\nsize 12345\n`;

async function commitTree(work, tree) {
  await git(
    work,
    "update-ref",
    "HEAD",
    await git(work, "commit-tree", "-p", "HEAD", "-m", "Use a tree", tree),
  );
}

describe("what a push stands on", () => {
  test.each([undefined, "main"])(
    "the first branch of an empty upstream lands, with base %s",
    async (base) => {
      for (const setting of [await project({ files: null }), await httpProject({}, { files: null })]) {
        expect(await setting.remote.probe()).toEqual({ defaultBranch: null });
        const commit = await commitFiles(setting.work, { "a.txt": "a" });
        const proposal = await propose(setting, { base });
        expect(proposal).toMatchObject({ old: null, base: null, newCommits: [commit], paths: ["a.txt"] });
        expect((await proposal.review()).overall).toMatchObject([{ path: "a.txt", status: "added" }]);
        expect(await proposal.send()).toEqual({ outcome: "accepted" });
        expect(await tipIn(setting.bare)).toBe(commit);
      }
    },
  );

  test("a new branch at an existing commit lands, from an empty pack or none", async () => {
    const setting = await httpProject({}, { branch: "trunk" });
    for (const [branch, pack] of [
      ["one", undefined],
      ["two", Buffer.alloc(0)],
    ]) {
      const proposal = await propose(setting, { branch }, pack);
      expect(proposal).toMatchObject({
        base: { branch: "trunk", commit: setting.head },
        newCommits: [],
        paths: [],
      });
      expect(await proposal.review()).toEqual({ commits: [], overall: [], conflicts: [] });
      await proposal.send();
      expect(await tipIn(setting.bare, branch)).toBe(setting.head);
    }
  });

  test("a second push works from the live tip, and nothing else does", async () => {
    const setting = await project();
    const old = await commitFiles(setting.work, { "a.txt": "a" });
    await git(setting.work, "push", "origin", BRANCH);
    expect(await codeOf(propose(setting))).toBe("no_change");
    await commitFiles(setting.work, { "b.txt": "b" });
    expect(await propose(setting)).toMatchObject({ old, base: null, paths: ["b.txt"] });
    expect(await codeOf(propose(setting, { expectedOld: null }))).toBe("non_fast_forward");
    await git(setting.work, "reset", "--hard", setting.head);
    expect(await codeOf(propose(setting))).toBe("non_fast_forward");
    await commitFiles(setting.work, { "c.txt": "c" });
    expect(await codeOf(propose(setting))).toBe("non_fast_forward");
  });

  test("a missing base and an unrelated history are refused", async () => {
    const setting = await project();
    expect(await codeOf(propose(setting, { base: "absent" }))).toBe("base_missing");
    await git(setting.work, "checkout", "--orphan", "apart");
    await commitFiles(setting.work, { "a.txt": "a" });
    expect(await codeOf(propose(setting))).toBe("unrelated_history");
  });

  test("an id that is no commit is refused", async () => {
    const setting = await project();
    await commitFiles(setting.work, { "a.txt": "a" });
    await git(setting.work, "tag", "--annotate", "--message", "Tag", "v1");
    const pack = await packOf(setting.work, "v1");
    const ids = (await git(setting.work, "rev-parse", "v1", "HEAD^{tree}", "HEAD:a.txt")).split("\n");
    for (const commit of [...ids, "1".repeat(40), "--all"]) {
      expect(await codeOf(propose(setting, { commit }, pack))).toBe("commit_unavailable");
    }
  });
});

describe("the pack", () => {
  test("one that lacks a file or a parent names what is missing", async () => {
    const setting = await project();
    const { work } = setting;
    await commitFiles(work, { "a.txt": "a" });
    const [commit, tree, blob] = (await git(work, "rev-parse", "HEAD", "HEAD^{tree}", "HEAD:a.txt")).split(
      "\n",
    );
    const only = async (...ids) =>
      (await tryGit(work, ["pack-objects", "--stdout"], { input: `${ids.join("\n")}\n` })).bytes;
    expect(await refusalOf(propose(setting, {}, await only(commit, tree)))).toMatchObject({
      code: "commit_unavailable",
      message: expect.stringContaining(blob),
    });
    const child = await commitFiles(work, {});
    expect((await refusalOf(propose(setting, {}, await only(child, tree, blob)))).message).toContain(commit);
  });

  test("one that is cut, damaged, padded or no pack at all is refused, and leaves nothing", async () => {
    const setting = await project();
    await commitFiles(setting.work, { "a.txt": "a", "b.bin": randomBytes(100_000) });
    const pack = await packOf(setting.work);
    const flipped = (at) => Buffer.from(pack).fill(pack[at] ^ 0xff, at, at + 1);
    const places = [2, 7, 15, 40, 50_000, pack.length - 1];
    for (const bad of [
      ...places.map(flipped),
      ...places.map((at) => pack.subarray(0, at)),
      Buffer.concat([pack, pack]),
    ]) {
      expect(await codeOf(propose(setting, {}, bad))).toBe("pack_invalid");
    }
    expect(readdirSync(join(setting.remote.cacheDir, "quarantine"))).toEqual([]);
  });

  test("one is read the same however it is cut into chunks", async () => {
    const { remote, work } = await project();
    const commit = await commitFiles(work, { "a.txt": "a\n".repeat(50_000), empty: "" });
    const quarantine = await remote.receive(
      Readable.from([...(await packOf(work))].map((byte) => Buffer.of(byte))),
    );
    expect((await quarantine.inspect({ branch: BRANCH, commit })).paths).toEqual(["a.txt", "empty"]);
  });

  test("a tree that names .git fails fsck", async () => {
    const setting = await project();
    const blob = await git(setting.work, "rev-parse", "HEAD:README.md");
    await commitTree(setting.work, await write(setting.work, `100644 blob ${blob}\t.GIT\n`, "mktree"));
    expect(await refusalOf(propose(setting))).toMatchObject({
      code: "pack_invalid",
      message: expect.stringContaining("hasDotgit"),
    });
  });

  test("objects that the commit does not reach go neither upstream nor into the mirror", async () => {
    for (const setting of [await project(), await httpProject()]) {
      await commitFiles(setting.work, { "a.txt": "a" });
      const stowaway = await write(setting.work, "stowaway", "hash-object", "-w", "--stdin");
      const proposal = await propose(setting, {}, await packOf(setting.work, stowaway));
      expect(await proposal.send()).toEqual({ outcome: "accepted" });
      for (const repository of [setting.bare, join(setting.remote.cacheDir, "mirror.git")]) {
        expect((await tryGit(repository, ["cat-file", "-e", proposal.commit])).code).toBe(0);
        expect((await tryGit(repository, ["cat-file", "-e", stowaway])).code).toBe(1);
      }
    }
  });
});

describe("limits", () => {
  test.each([
    ["commits", 2, "too_many_commits"],
    ["paths", 2, "too_many_paths"],
  ])("as many %s as the limit pass, and one more does not", async (name, limit, code) => {
    const setting = await project({}, { limits: { [name]: limit } });
    for (const file of ["a", "b"]) await commitFiles(setting.work, { [file]: file });
    expect((await propose(setting)).paths).toEqual(["a", "b"]);
    await commitFiles(setting.work, { c: "c" });
    expect(await codeOf(propose(setting))).toBe(code);
  });

  test("a small pack is measured by what its objects and deltas expand to", async () => {
    const large = randomBytes(2 ** 20);
    const setting = await project({ files: { large } }, { limits: { expandedBytes: 2 ** 19 } });
    for (const files of [{ zeros: Buffer.alloc(2 ** 20) }, { large: Buffer.concat([large, Buffer.of(1)]) }]) {
      await git(setting.work, "reset", "--hard", setting.head);
      await commitFiles(setting.work, files);
      expect((await packOf(setting.work)).length).toBeLessThan(10_000);
      expect(await codeOf(propose(setting))).toBe("pack_too_large");
    }
  });

  test("a few trees that stand for a billion paths are refused", async () => {
    const setting = await project();
    let entry = `100644 blob ${await git(setting.work, "rev-parse", "HEAD:README.md")}`;
    for (let depth = 0; depth < 9; depth++) {
      const listing = Array.from({ length: 10 }, (_, name) => `${entry}\t${name}\n`).join("");
      entry = `040000 tree ${await write(setting.work, listing, "mktree")}`;
    }
    await commitTree(setting.work, entry.slice(-40));
    expect(await codeOf(propose(setting))).toBe("too_many_paths");
  });
});

describe("Git LFS", () => {
  test.each([0, 300_000])("a new pointer is refused by name, beside %i other bytes", async (bytes) => {
    const setting = await project({ files: { "old.psd": pointer("a") } });
    await commitFiles(setting.work, { "old.psd": pointer("b"), other: randomBytes(bytes) });
    expect(await refusalOf(propose(setting))).toMatchObject({
      code: "lfs_unsupported",
      message: expect.stringContaining("old.psd"),
    });
  });

  test("moving a pointer that the upstream has, or writing about one, is not", async () => {
    const setting = await project({ files: { "art/old.psd": pointer("a") } });
    const files = { "art/old.psd": null, "moved/new.psd": pointer("a"), "notes.md": `See:\n${pointer("b")}` };
    await commitFiles(setting.work, { ...files, other: randomBytes(300_000) });
    expect((await propose(setting)).paths).toContain("moved/new.psd");
  });
});

describe("a staged push, on another broker with an empty mirror", () => {
  async function staged() {
    const setting = await httpProject();
    const old = await commitFiles(setting.work, { "a.txt": "first\n".repeat(100) });
    await git(setting.work, "push", "origin", BRANCH);
    await commitFiles(setting.work, { "a.txt": "first\n".repeat(101) });
    const { pack, quarantine, commit } = await propose(setting, { base: "main" });
    const bytes = await buffer(pack.read());
    expect(bytes).toHaveLength(pack.bytes);
    await quarantine.discard();
    const resume = () =>
      propose({ ...setting, remote: open(setting.bare) }, { commit, base: "main", expectedOld: old }, bytes);
    return { ...setting, commit, resume };
  }

  test("is reviewed and lands, though the base has moved", async () => {
    const { work, bare, head, commit, resume } = await staged();
    await git(work, "checkout", head);
    await commitFiles(work, { "b.txt": "b" });
    await git(work, "push", "origin", "HEAD:main");
    const proposal = await resume();
    const { commits, overall } = await proposal.review();
    expect(commits[0].files).toMatchObject([{ path: "a.txt", additions: 1 }]);
    expect(overall).toMatchObject([{ path: "a.txt", additions: 101 }]);
    await proposal.send();
    expect(await tipIn(bare)).toBe(commit);
  });

  test.each([
    [
      "moved on",
      async ({ work }) => `${await git(work, "commit-tree", "-p", "HEAD~", "-m", "On", "HEAD~^{tree}")}`,
    ],
    ["rewritten", ({ head }) => head],
    ["deleted", () => ""],
  ])("is non_fast_forward once its branch is %s", async (_, newTip) => {
    const setting = await staged();
    await git(setting.work, "push", "--force", "origin", `${await newTip(setting)}:${BRANCH}`);
    expect(await codeOf(setting.resume())).toBe("non_fast_forward");
  });
});

describe("the cache", () => {
  test("a push is received whole when the mirror is behind, whatever another push was just told", async () => {
    const setting = await project();
    await setting.remote.advertisePush(["other"], []);
    const old = await commitFiles(setting.work, { "a.txt": "a" });
    await git(setting.work, "push", "origin", BRANCH);
    await setting.remote.advertisePush(["other"], []);
    await commitFiles(setting.work, { "b.txt": "b" });
    expect(await propose(setting, { expectedOld: old })).toMatchObject({ old, paths: ["b.txt"] });
  });

  test("a mirror deleted or emptied under a push is rebuilt", async () => {
    const setting = await project();
    const mirror = join(setting.remote.cacheDir, "mirror.git");
    const commit = await commitFiles(setting.work, { "a.txt": "a" });
    const quarantine = await setting.remote.receive(Readable.from([await packOf(setting.work)]));
    for (const name of readdirSync(join(mirror, "objects/pack"))) rmSync(join(mirror, "objects/pack", name));
    const target = { branch: BRANCH, commit };
    const inspection = await quarantine.inspect(target);
    expect(inspection.paths).toEqual(["a.txt"]);
    rmSync(mirror, { recursive: true });
    expect((await quarantine.review(target, inspection)).overall).toHaveLength(1);
    rmSync(mirror, { recursive: true });
    expect(await quarantine.send(target, inspection, Infinity)).toEqual({ outcome: "accepted" });
  });

  test("a lost quarantine is a failure, not an empty review, and sends nothing", async () => {
    const setting = await httpProject();
    await commitFiles(setting.work, { "a.txt": "a" });
    const proposal = await propose(setting);
    rmSync(setting.remote.cacheDir, { recursive: true });
    expect(await codeOf(proposal.review())).toBe("git_failed");
    expect(await codeOf(proposal.quarantine.inspect({ branch: BRANCH, commit: proposal.commit }))).toBe(
      "git_failed",
    );
    expect(await proposal.send()).toMatchObject({ outcome: "refused", reason: { code: "push_failed" } });
  });

  test("opening removes the quarantines of dead processes only", async () => {
    const setting = await project();
    const { cacheDir } = setting.remote;
    await commitFiles(setting.work, { "a.txt": "a" });
    const proposal = await propose(setting);
    const left = [`${process.pid}-earlier`, "99999999-dead", `${process.ppid}-alive`];
    for (const name of left) mkdirSync(join(cacheDir, "quarantine", name));
    await open(setting.bare, { cacheDir }).close();
    expect(readdirSync(join(cacheDir, "quarantine")).filter((name) => left.includes(name))).toEqual([
      left[2],
    ]);
    expect(await proposal.send()).toEqual({ outcome: "accepted" });
  });

  test("pushes and fetches side by side all succeed, and packs do not pile up", async () => {
    const setting = await httpProject();
    const { remote, work, bare, head } = setting;
    const pushes = [];
    for (let index = 0; index < 32; index++) {
      await git(work, "checkout", "--quiet", head);
      pushes.push([
        { branch: `agent/${index}`, commit: await commitFiles(work, { [index]: `${index}` }) },
        await packOf(work),
      ]);
    }
    const land = async ([target, pack]) => {
      const { outcome } = await (await propose(setting, target, pack)).send();
      await buffer(await remote.advertiseFetch(undefined));
      return outcome;
    };
    expect(await Promise.all(pushes.slice(0, 8).map(land))).toEqual(Array(8).fill("accepted"));
    for (const push of pushes.slice(8)) await land(push);
    const mirror = join(remote.cacheDir, "mirror.git");
    const packs = () => readdirSync(join(mirror, "objects/pack")).filter((name) => name.endsWith(".pack"));
    await vi.waitFor(() => expect(packs().length).toBeLessThanOrEqual(24), 30_000);
    expect(await git(mirror, "for-each-ref")).toBe(await git(bare, "for-each-ref"));
    await git(mirror, "fsck");
  });
});

describe("reading the upstream", () => {
  test("a commit has landed when it is at or under the tip", async () => {
    const { remote, work, head } = await httpProject();
    const ours = await commitFiles(work, { "a.txt": "a" });
    expect(await remote.observe(BRANCH, ours)).toEqual({ landed: false, tip: null });
    await git(work, "push", "origin", `${head}:refs/heads/${BRANCH}`, `HEAD:refs/heads/${BRANCH}-other`);
    expect(await remote.observe(BRANCH, ours)).toEqual({ landed: false, tip: head });
    expect(await remote.observe(BRANCH, "1".repeat(40))).toEqual({ landed: false, tip: head });
    const later = await commitFiles(work, { "b.txt": "b" });
    await git(work, "push", "origin", BRANCH);
    expect(await remote.observe(BRANCH, ours)).toEqual({ landed: true, tip: later });
    const { buildsOn } = gitConnector(() => ({ git: remote }));
    const order = (outer, inner) => buildsOn({ commit: outer }, { commit: inner });
    expect(await Promise.all([order(later, ours), order(ours, later), order(ours, ours)])).toEqual([
      true,
      false,
      false,
    ]);
    expect(await remote.tips([BRANCH, "absent"])).toEqual(new Map([[BRANCH, later]]));
  });

  test("digests are of regular files at the live tip", async () => {
    const { remote, work } = await project();
    await remote.fileDigests("main", []);
    symlinkSync("README.md", join(work, "link"));
    const files = { "src/é *.js": "now", ":(glob)*": "magic", "--long": "option", "a/.b/empty": "" };
    await commitFiles(work, files);
    await git(work, "push", "origin", "HEAD:main");
    const others = ["src", "link", "absent", "src/*", "", "/etc", "../up", "./README.md", "src/", "a\0b"];
    const digests = new Map(
      Object.entries(files).map(([path, text]) => [path, createHash("sha256").update(text).digest("hex")]),
    );
    for (const more of [others, [...others, "long".repeat(40_000)]])
      expect(await remote.fileDigests("main", [...Object.keys(files), ...more])).toEqual(digests);
    expect(await remote.fileDigests("absent", ["README.md"])).toEqual(new Map());
  });

  test("a SHA-256 repository is refused by name, empty or not", async () => {
    const { root, url } = await httpProject();
    const [bare, work] = [join(root, "long.git"), tempFolder()];
    await git(root, "init", "--bare", "--object-format=sha256", bare);
    await git(work, "init", "--object-format=sha256");
    await commitFiles(work, { "a.txt": "a" });
    const credential = async () => TOKEN;
    for (const prepare of [["version"], ["push", bare, "HEAD:refs/heads/main"]]) {
      await git(work, ...prepare);
      for (const address of [bare, url.replace("project", "long")]) {
        expect(await codeOf(open(address, { credential }).probe())).toBe("object_format_unsupported");
      }
    }
  });

  test("a shallow upstream is refused by name", async () => {
    const { root, url, work, bare } = await httpProject();
    await commitFiles(work, { "a.txt": "a" });
    await git(work, "push", "origin", "HEAD:main");
    await git(root, "clone", "--bare", "--depth=1", `file://${bare}`, "cut.git");
    for (const address of [join(root, "cut.git"), url.replace("project", "cut")]) {
      const remote = open(address, { credential: async () => TOKEN });
      expect((await refusalOf(remote.advertisePush([BRANCH], []))).message).toContain("shallow");
    }
  });
});
