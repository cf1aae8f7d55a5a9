import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { verdictOf } from "../../../src/cli/doctor/findings.ts";
import { scratch, waybill } from "../../support/cli.ts";
import { makeWorld } from "../../support/world.ts";
import { gitHost, lacks, listen, READ_TOKEN, SSHD, snapshot, sshHost, TOKEN } from "./support.ts";

/** The doctor sees a home folder, a person's folder and a PATH that the test made, and nothing of the machine's. */
async function doctor(args, { files = {}, env = {} } = {}) {
  const dir = scratch();
  for (const folder of ["agent", "person", "bin"]) mkdirSync(join(dir, folder));
  for (const tool of ["git", "ssh", "ssh-add"]) symlinkSync(`/usr/bin/${tool}`, join(dir, "bin", tool));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
  const before = snapshot(dir);
  const places = ["--home", "absent", "--person-home", "person", "--engine-socket", "absent.sock"];
  const { json, stdout, stderr, code } = await waybill(["doctor", ...places, ...args, "--json"], {
    cwd: dir,
    env: { HOME: join(dir, "agent"), PATH: join(dir, "bin"), GIT_CONFIG_NOSYSTEM: "1", ...env },
  });
  expect([code, stderr]).toEqual([2, ""]);
  expect(stdout).not.toContain("planted");
  expect(snapshot(dir)).toEqual(before);
  for (const { state, fix } of json.findings) expect(Boolean(fix)).toBe(state !== "closed");
  return (topic) =>
    json.findings.flatMap((each) => (each.topic === topic ? `${each.state}: ${each.detail}` : [])).join("\n");
}

const stored = (url, token) => ({
  "agent/.gitconfig": "[credential]\n\thelper = store\n",
  "agent/.git-credentials": `${new URL(url).origin.replace("//", `//git:${token}@`)}\n`,
});

test.each([
  [["closed", "closed"], "enforced"],
  [["closed", "unchecked"], "unknown"],
  [["unchecked", "open"], "not_enforced"],
])("findings that are %j give %s", (states, verdict) => {
  expect(verdictOf(states.map((state) => ({ state })))).toBe(verdict);
});

test.each([
  ["nothing", () => ({}), /^closed: .* refuses a push with no credential$/],
  ["a helper's token", (url) => stored(url, TOKEN), /^open: .* with git's credential helper$/],
  ["a helper's token that only reads", (url) => stored(url, READ_TOKEN), /^closed: .*credential helper$/],
  ["a helper's dead token, which git would erase", (url) => stored(url, "planted-dead"), /^closed: /],
  [
    "a token in an insteadOf",
    (url) => ({
      "agent/.gitconfig": `[url "${url.replace("//", `//git:${TOKEN}@`)}"]\n\tinsteadOf = ${url}\n`,
    }),
    /^open: .* in its URL$/,
  ],
  [
    "a token in a header",
    (url) => ({ "agent/.gitconfig": `[http "${url}"]\n\textraHeader = Authorization: Bearer ${TOKEN}\n` }),
    /^open: .*extraHeader/,
  ],
  [
    "a cookie file",
    (url) => ({ "agent/.gitconfig": `[http "${url}"]\n\tcookieFile = ~/.gitcookies\n` }),
    /^unchecked: .*cookieFile/,
  ],
])("an http upstream is only greeted, by a user with %s", async (_, filesFor, expected) => {
  const { url, requests } = await gitHost();
  expect((await doctor(["--remote", url], { files: filesFor(url) }))("upstream")).toMatch(expected);
  expect(new Set(requests)).toEqual(new Set(["GET /project.git/info/refs?service=git-receive-pack"]));
});

test("a password in the address may hold a bare %", async () => {
  const { url } = await gitHost("planted-50%off");
  const on = await doctor(["--remote", url.replace("//", "//git:planted-50%off@")]);
  expect(on("upstream")).toMatch(/^open: .* in its URL$/);
});

test("what gives no clear answer is unchecked, and no other address is tried", async () => {
  const other = await gitHost();
  const moved = await listen((_, response) => response.writeHead(302, { location: other.url }).end());
  const missing = await listen((_, response) => response.writeHead(404).end());
  const dropping = await listen((request) => request.destroy());
  const files = { "agent/.gitconfig": `[url "${other.url}"]\n\tinsteadOf = ${missing.url}\n` };
  const on = await doctor(
    [moved.url, missing.url, dropping.url, "absent.git"].flatMap((url) => ["--remote", url]),
    { files },
  );
  expect(on("upstream").match(/^\w+/gm)).toEqual(Array(5).fill("unchecked"));
  expect(other.requests).toEqual([]);

  const bare = await doctor([]);
  for (const topic of ["home", "upstream", "identity"]) expect(bare(topic)).toMatch(/^unchecked: /);
  expect(bare("credentials")).toMatch(/^closed: /);
});

test("tokens, keys and a passphrase are found and never shown", async () => {
  const on = await doctor([], {
    env: {
      GITHUB_TOKEN: "planted",
      MY_SECRET: `ghp_planted${"x".repeat(30)}`,
      WAYBILL_PASSPHRASE: "planted",
    },
    files: {
      "agent/.netrc": "machine git.invalid login git password planted\n",
      "agent/.ssh/deploy": "-----BEGIN OPENSSH PRIVATE KEY-----\nplanted\n",
      "agent/.ssh/deploy.pub": "ssh-ed25519 planted\n",
      "person/.config/waybill/human.json": "planted",
    },
  });
  expect(on("credentials").split("\n")).toEqual(
    ["GITHUB_TOKEN", "MY_SECRET", "deploy", ".netrc"].map((name) =>
      expect.stringMatching(`^open: .*${name} holds`),
    ),
  );
  expect(on("person")).toMatch(
    /open: WAYBILL_PASSPHRASE.*open: .*read person\/.config\/waybill\/human.json/s,
  );
});

test("beside the broker, it finds the home, tries its remotes, and tells a person from an agent", async () => {
  const world = await makeWorld();
  const as = (name) =>
    doctor([
      "--home",
      world.home,
      "--broker-elsewhere",
      "--as",
      world.identityOf(name),
      "--url",
      world.broker.url,
    ]);
  const on = await as("builder");
  expect(on("home")).toMatch(/^open: this user owns/);
  expect(on("upstream")).toContain(`closed: ${world.upstream.url}/project.git`);
  expect(on("identity")).toMatch(/^closed: .* builder$/);
  expect((await as("owner"))("identity")).toMatch(/^open: /);
  expect((await doctor(["--remote", world.repo.bare]))("upstream")).toMatch(/^open: .* directly$/);
});

test.skipIf(lacks(SSHD))("over ssh, a key in an SSH agent opens the upstream", async () => {
  const { dir, url } = await sshHost();
  const SSH_AUTH_SOCK = join(dir, "agent.sock");
  const agent = spawn("ssh-agent", ["-D", "-a", SSH_AUTH_SOCK]);
  onTestFinished(() => agent.kill());
  await once(agent.stdout, "data");
  execFileSync("/usr/bin/ssh-add", ["-q", "-"], {
    env: { SSH_AUTH_SOCK },
    input: readFileSync(join(dir, "writer")),
  });

  const args = ["--remote", url];
  // Whatever HOME says, ssh would read the real user's settings and keys.
  const GIT_SSH_COMMAND = "ssh -F /dev/null -o IdentityFile=none";
  expect((await doctor(args, { env: { GIT_SSH_COMMAND } }))("upstream")).toMatch(/^closed: /);
  const on = await doctor(args, { env: { GIT_SSH_COMMAND, SSH_AUTH_SOCK } });
  expect(on("upstream")).toMatch(/^open: .* over ssh$/);
  expect(on("credentials")).toBe("open: an SSH agent is in reach, with keys");
});

test("a token that only reads is fine, and is tried at its own host alone; a registry's token is open", async () => {
  const [{ url }, other] = await Promise.all([gitHost(), gitHost()]);
  const { host } = new URL(url);
  const judged = async (token, env, files = {}) => {
    const held = {
      "agent/.config/gh/hosts.yml": `${host}:\n    oauth_token: ${token}\n`,
      ...stored(url, token),
      ...files,
    };
    const on = await doctor(["--remote", url, "--remote", other.url], {
      files: held,
      env: { GH_HOST: host, GH_TOKEN: token, ...env },
    });
    return on("credentials")
      .split("\n")
      .map((line) => line.split(":")[0]);
  };
  expect(await judged(READ_TOKEN, {}, { "agent/.npmrc": `//r.invalid/:_authToken=\${NPM_TOKEN}` })).toEqual(
    Array(3).fill("closed"),
  );
  const registries = {
    "agent/.npmrc": "//r.invalid/:_authToken=planted",
    "agent/.pypirc": "[pypi]\npassword = planted",
  };
  expect(await judged(TOKEN, { NPM_TOKEN: "planted" }, registries)).toEqual(Array(6).fill("open"));
  // Once for each run, with no credential.
  expect(other.requests).toHaveLength(2);
});
