import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { BIN } from "../support/cli.ts";
import { GIT_ENV, tempFolder, tryGit } from "../support/git.ts";
import { lacksGitTools, NEWEST_GIT_PATH, SYSTEM_GIT_PATH } from "../support/git-tools.ts";
import { lacksGitea, startGitea } from "../support/gitea.ts";
import { gitWithLfs, LFS_FILTER, sha256, TRACKED } from "../support/lfs.ts";
import { lacksWall } from "../support/person.ts";
import { makeWorld } from "../support/world.ts";
import { makeEngineer, WITH_PASSPHRASE } from "../wall/engineer.ts";

const [LOGO, FONT] = [randomBytes(70_000), randomBytes(3000)];

describe.skipIf(lacksGitea || lacksGitTools)(
  "a private repository of Gitea, with LFS and a private submodule",
  () => {
    let gitea: Awaited<ReturnType<typeof startGitea>>;
    let owner: ReturnType<typeof gitWithLfs>;
    let app: Awaited<ReturnType<typeof gitea.makeRepository>>;
    let lib: typeof app;
    let pinned: string;
    let authorization: string;

    beforeAll(async () => {
      gitea = await startGitea();
      authorization = `Basic ${Buffer.from(`${gitea.user}:${gitea.token}`).toString("base64")}`;
      owner = gitWithLfs(SYSTEM_GIT_PATH, `[http]\nextraHeader = Authorization: ${authorization}\n`);
      [app, lib] = await Promise.all(["app", "lib"].map((name) => gitea.makeRepository(name, TRACKED)));
      pinned = await owner.commit(lib.work, { "font.bin": FONT });
      await owner.must(lib.work, "push");
      await owner.must(app.work, "submodule", "add", "../lib.git", "vendor/lib");
      // It names the server outright, which would lead git-lfs past the broker.
      await owner.commit(app.work, { "logo.bin": LOGO, ".lfsconfig": `[lfs]\nurl = ${app.url}/info/lfs\n` });
      await owner.must(app.work, "push");
    });
    afterAll(() => gitea?.stop());

    /** By Gitea's own LFS server. */
    async function stored(content) {
      const url = `${app.url}/info/lfs/objects/${sha256(content)}`;
      const answer = await fetch(url, { headers: { authorization } });
      expect([200, 404]).toContain(answer.status);
      return answer.ok ? sha256(Buffer.from(await answer.arrayBuffer())) : undefined;
    }

    async function giteaWorld(env = {}) {
      const world = await makeWorld({ env });
      writeFileSync(join(world.home, "credentials/gitea"), gitea.token, { mode: 0o600 });
      const remote = (url) => ({ url, credential_file: "credentials/gitea" });
      const other = remote(`${gitea.url}/${gitea.user}/other.git`);
      world.configure({ remotes: { origin: remote(app.url), library: remote(lib.url), other } });
      return world;
    }

    test.for([
      ["system", SYSTEM_GIT_PATH],
      ["newest", NEWEST_GIT_PATH],
    ])("a claim clones, fetches the submodule and lands a file, with the %s git", async ([key, PATH]) => {
      const world = await giteaWorld({ PATH });
      const git = gitWithLfs(PATH, "[init]\ndefaultObjectFormat = sha256\n");
      const sent = await world.run("owner", [
        "send",
        "builder",
        "Draw",
        "--key",
        key,
        "--push",
        `origin:agent/${key}`,
      ]);
      expect(sent.stdout).toContain("It may also fetch the submodule library.");
      const env = { ...git.env, GIT_DEFAULT_HASH: "sha256" };
      const claimed = await world.run("builder", ["claim", key, "--clone", key], { env });
      expect(claimed.code, claimed.stderr).toBe(0);
      const work = join(world.dir, key);
      expect(readFileSync(join(work, "logo.bin"))).toEqual(LOGO);

      await git.must(work, "submodule", "update", "--init");
      const inner = join(work, "vendor/lib");
      expect(await git.must(inner, "rev-parse", "HEAD")).toBe(pinned);
      expect(readFileSync(join(inner, "font.bin"))).toEqual(FONT);
      expect((await git.run(inner, "push", "origin", "HEAD:refs/heads/x")).stderr).toContain(
        "can only be fetched",
      );
      const url = await git.must(work, "remote", "get-url", "origin");
      expect((await git.run(work, "ls-remote", `${url}/modules/other.git`)).stderr).toContain(
        "submodule_not_allowed",
      );

      const art = randomBytes(1_200_000);
      const commit = await git.commit(work, { "art.bin": art });
      expect((await git.run(work, "push")).stderr).toContain("staged: waiting for");
      const { stdout: review } = await world.run("owner", ["review", key]);
      expect(review).toContain(`art.bin 1,200,000 bytes, sha256:${sha256(art)}`);
      expect([await stored(art), await app.tip(`agent/${key}`)]).toEqual([undefined, undefined]);

      await world.must("owner", "approve", key, "--commit", commit);
      expect([await stored(art), await app.tip(`agent/${key}`)]).toEqual([sha256(art), commit]);
      await git.must(work, "push");
    });

    test("an agent with only a token's variables, or only a password, works with no ticket", async () => {
      const world = await giteaWorld();
      const terms = ["--push", "origin:agent/**", "--paths", "**", "--ticketless"];
      await world.must("owner", "grant", "builder", ...terms);
      const { variables, git_url, token } = await world.must("owner", "token", "builder");
      const git = gitWithLfs(
        SYSTEM_GIT_PATH,
        `[url "${git_url}/info/lfs"]\ninsteadOf = ${app.url}/info/lfs\n`,
      );
      Object.assign(git.env, variables);
      const work = tempFolder();
      await git.must(work, "clone", "--recurse-submodules", git_url, ".");
      expect(readFileSync(join(work, "logo.bin"))).toEqual(LOGO);
      expect(readFileSync(join(work, "vendor/lib/font.bin"))).toEqual(FONT);

      const plain = gitWithLfs(
        SYSTEM_GIT_PATH,
        `[lfs]\nurl = ${git_url}/info/lfs\n[credential]\nhelper = "!f() { echo username=x; echo password=${token}; }; f"\n`,
      );
      const art = randomBytes(2000);
      const commit = await plain.commit(work, { "art.bin": art });
      await plain.must(work, "push", "origin", "HEAD:refs/heads/agent/free");
      expect([await stored(art), await app.tip("agent/free")]).toEqual([sha256(art), commit]);
    });

    test.skipIf(lacksWall)(
      "a worker's agent finds both in its folder, and its new file is handed in",
      async () => {
        const world = await giteaWorld();
        await world.must("owner", "send", "builder", "Join", "--key", "join", "--push", "origin:agent/join");
        const HOME = tempFolder();
        writeFileSync(join(HOME, ".gitconfig"), LFS_FILTER);
        const env = { HOME, GIT_CONFIG_GLOBAL: join(HOME, ".gitconfig"), PATH: SYSTEM_GIT_PATH };
        const task = "git submodule update --init && cat logo.bin vendor/lib/font.bin > both.bin";
        const login = ["--as", world.identityOf("builder"), "--url", world.broker.url];
        const worker = spawn(process.execPath, [BIN, "work", ...login, "--", "sh", "-c", task], {
          env: { ...GIT_ENV, ...env },
          cwd: tempFolder(),
        });
        onTestFinished(() => void worker.kill());
        let log = "";
        worker.stderr.on("data", (text) => {
          log += text;
        });
        await expect
          .poll(async () => ((await world.show("join")).staged ? "staged" : log), {
            timeout: 40_000,
            interval: 200,
          })
          .toBe("staged");
        const { proposals } = await world.client("owner").call("review", { key: "join" });
        expect(proposals[0].description).toMatchObject({
          overall: [{ path: "both.bin" }],
          lfs: [{ path: "both.bin", sha256: sha256(Buffer.concat([LOGO, FONT])) }],
        });
      },
    );

    test.skipIf(lacksWall)("waybill run needs nothing set up for either", async () => {
      const work = tempFolder();
      await tryGit(work, ["clone", "--quiet", app.url, "."], {
        env: { ...owner.env, GIT_LFS_SKIP_SMUDGE: "1" },
      });
      rmSync(join(work, ".git/hooks/pre-push"));
      const desk = await makeEngineer({ url: app.url, work, token: gitea.token }, async (person) => {
        person.env.PATH += `:${SYSTEM_GIT_PATH}`;
        person.write({ ".gitconfig": readFileSync(join(person.home, ".gitconfig"), "utf8") + LFS_FILTER });
      });
      const config = desk.read(".git/config");
      const task = `set -e; git lfs pull; git submodule update --init; git switch -qc feat/art
      head -c 5000 /dev/urandom > art.bin; git add -A; git commit -qm Draw; git push -u origin feat/art || true`;
      const first = await desk.must(["run", "--yes", "sh", "-c", task], WITH_PASSPHRASE);
      expect(first.stderr).toContain(`Agents may fetch the submodule ${lib.url}`);
      expect(first.stderr).toContain("staged: waiting for");
      const read = (name) => readFileSync(join(desk.checkout, name));
      expect([read("logo.bin"), read("vendor/lib/font.bin")]).toEqual([LOGO, FONT]);
      expect(desk.read(".git/config")).toBe(config);
      const art = read("art.bin");
      expect(await stored(art)).toBeUndefined();
      expect(await desk.approve()).toContain(sha256(art));
      await expect.poll(() => app.tip("feat/art"), { timeout: 30_000 }).toBeDefined();
      expect(await stored(art)).toBe(sha256(art));

      // The submodule's own config is read-only in a later run.
      const next = await owner.commit(lib.work, { "notes.md": "More\n" });
      await owner.must(lib.work, "push");
      const move = `git update-index --cacheinfo 160000,${next},vendor/lib && git submodule update --init --recursive`;
      await desk.must(["run", "sh", "-c", move]);
      expect(desk.read("vendor/lib/notes.md")).toBe("More\n");
    });
  },
);
