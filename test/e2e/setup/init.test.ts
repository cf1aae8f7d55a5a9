import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { BIN, scratch, waybill } from "../../support/cli.ts";
import { commitFiles, GIT_ENV, tryGit } from "../../support/git.ts";
import { serve } from "../../support/world.ts";
import {
  DOWN,
  gitHost,
  inTerminal,
  lacks,
  PASSPHRASE,
  PYTHON,
  READ_TOKEN,
  SSHD,
  snapshot,
  sshHost,
  TOKEN,
} from "./support.ts";

function guidedInit(...args) {
  const dir = scratch();
  mkdirSync(join(dir, "tmp"));
  const env = { PATH: process.env.PATH, HOME: dir, TMPDIR: join(dir, "tmp"), TERM: "xterm" };
  const terminal = inTerminal([process.execPath, BIN, "init", ...args], { cwd: dir, env });
  return { dir, home: join(dir, ".waybill"), ...terminal };
}

async function finishQuestions({ answer }, grant) {
  await answer("New passphrase", PASSPHRASE);
  await answer("The same passphrase again", PASSPHRASE);
  await answer("Log in here");
  await answer("start work of its own", grant);
}

describe.skipIf(lacks(PYTHON))("guided init, on a terminal", () => {
  test("asks until the credential can push, shows no secret, and says what comes next", async () => {
    const host = await gitHost();
    const init = guidedInit();
    await init.answer("URL or path", host.url);
    await init.answer("A token that can push", "planted-wrong-token");
    await init.answer("What now?");
    expect(init.screen()).toContain("denies the broker access");
    await init.answer("A token that can push", READ_TOKEN);
    await init.answer("What now?");
    expect(init.screen()).toContain("it can be read, but takes no push");
    await init.answer("A token that can push", TOKEN);
    await init.answer("Your name");
    await init.answer("Your agent's name");
    await finishQuestions(init, "y");

    expect(await init.exited).toBe(0);
    expect(readFileSync(join(init.home, "credentials/origin/token"), "utf8")).toBe(`${TOKEN}\n`);
    expect(JSON.parse(readFileSync(join(init.dir, ".config/waybill/human.json"), "utf8")).name).toBe("owner");
    expect(init.screen()).toMatch(/Next:\s+waybill run claude.*\s+waybill service install/);
    expect(init.screen()).not.toMatch(new RegExp(`planted|${PASSPHRASE}`));
    expect(readdirSync(join(init.dir, "tmp"))).toEqual([]);

    const env = { ...GIT_ENV, WAYBILL_URL: (await serve(init.home)).url };
    const start = ["start", "Tidy up", "--clone", "work", "--as", join(init.home, "identities/builder.json")];
    expect(await waybill(start, { cwd: init.dir, env })).toMatchObject({ code: 0 });
    await commitFiles(join(init.dir, "work"), { "README.md": "Tidy\n" });
    expect((await tryGit(join(init.dir, "work"), ["push"])).stderr).toContain("staged");
    expect(host.requests.filter((line) => /^POST .*receive-pack/.test(line))).toEqual([]);
  });

  test("takes another address, and does not carry the credential there", async () => {
    const [wrong, right] = [await gitHost("another-token"), await gitHost()];
    const init = guidedInit("--remote", `origin=${wrong.url}`, "--human", "reviewer", "--agent", "tester");
    await init.answer("A token that can push", TOKEN);
    await init.answer("What now?", DOWN);
    await init.answer("URL or path", right.url);
    await expect.poll(() => init.screen()).toContain(`push to ${new URL(right.url).host}`);
    expect(right.requests).toEqual([]);
    await init.answer("A token that can push", TOKEN);
    await finishQuestions(init, "n");
    expect(await init.exited).toBe(0);
    expect(JSON.parse(readFileSync(join(init.home, "waybill.json"), "utf8")).remotes.origin.url).toBe(
      right.url,
    );
    const { url } = await serve(init.home);
    const listed = await waybill(["grant", "list", "--url", url, "--json"], { env: { HOME: init.dir } });
    expect(listed.json).toEqual({ grants: [] });
  });

  test.skipIf(lacks(SSHD))("tells a deploy key that only reads from one that pushes", async () => {
    const { dir, url } = await sshHost();
    const init = guidedInit("--remote", `origin=${url}`, "--human", "owner", "--agent", "builder");
    await init.answer("a deploy key", join(dir, "reader"));
    await init.answer("the host's key", join(dir, "known_hosts"));
    await init.answer("What now?");
    expect(init.screen()).toContain("takes no push: This key is read-only");
    await init.answer("a deploy key", join(dir, "writer"));
    await init.answer("the host's key", join(dir, "known_hosts"));
    await finishQuestions(init, "n");
    expect(await init.exited).toBe(0);
    expect(init.screen()).toContain("The broker can push there.");
  });

  test("does not offer to keep a credential that no home would take", async () => {
    const init = guidedInit("--remote", `origin=${(await gitHost()).url}`);
    await init.answer("A token that can push", " ");
    await init.answer("Give another address");
    await init.answer("A token that can push", "planted-wrong-token");
    expect(init.screen()).toContain("is empty");
    expect(init.screen()).not.toContain("Keep these");
    await init.answer("Keep these", "\x03");
    expect(await init.exited).toBe(1);
  });

  test("leaves nothing behind when it is cancelled", async () => {
    const init = guidedInit("--remote", `origin=${(await gitHost()).url}`);
    await init.answer("A token that can push", TOKEN);
    await init.answer("Your name", "\x03");
    expect(await init.exited).toBe(1);
    expect(Object.keys(snapshot(init.dir))).toEqual([join(init.dir, "tmp")]);
  });
});

describe("init --yes", () => {
  async function init(url, credential, ...more) {
    const cwd = scratch();
    writeFileSync(join(cwd, "secret"), credential);
    const args = [
      "--home",
      "H",
      "--remote",
      `origin=${url}`,
      "--credential-file",
      "secret",
      "--human",
      "owner",
    ];
    const result = await waybill(["init", ...args, "--yes", ...more], {
      cwd,
      env: { WAYBILL_PASSPHRASE: PASSPHRASE },
    });
    return { ...result, home: join(cwd, "H") };
  }

  test.each([
    ["a byte-order mark and CRLF", `\uFEFF${TOKEN}\r\n`, 0, "takes the broker's pushes"],
    ["a token that only reads", READ_TOKEN, 2, "takes no push"],
  ])("remote check judges a credential file with %s", async (_, credential, code, words) => {
    const { home, stderr } = await init((await gitHost()).url, credential);
    expect(stderr).toBe("");
    expect(await waybill(["remote", "check", "--home", home])).toMatchObject({
      code,
      stdout: expect.stringContaining(words),
    });
  });

  test.each([
    ["must be one line", "-----BEGIN PRIVATE KEY-----\nplanted\n-----END PRIVATE KEY-----\n", []],
    ["save it as UTF-8", Buffer.from(`\uFEFF${TOKEN}\r\n`, "utf16le"), []],
    ["must be the GitHub App's private key", TOKEN, ["--github-app", "1:2"]],
    ["such as 12345:67890", TOKEN, ["--github-app", "1"]],
    ["starts with http", TOKEN, ["--url", "localhost:7420"]],
  ])("refuses with '%s', and sends and makes nothing", async (words, credential, more) => {
    const host = await gitHost();
    const { code, stderr, home } = await init(host.url, credential, ...more);
    expect([code, host.requests, existsSync(home)]).toEqual([1, [], false]);
    expect(stderr).toContain(words);
    expect(stderr).not.toContain("planted");
  });
});
