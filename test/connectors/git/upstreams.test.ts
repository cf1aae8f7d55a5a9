import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, request as httpRequest } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect } from "node:net";
import { userInfo } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { commitFiles, git, tempFolder } from "../../support/git.ts";
import { lacks, needs } from "../../support/needs.ts";
import { resolveTestNames } from "../../support/test-names.cjs";
import { BRANCH, httpProject, listen, open, project, propose, refusalOf, TOKEN, tipIn } from "./harness.ts";

const SSHD = "/usr/sbin/sshd";
const lacksSshd = lacks(SSHD);

const credential = async () => TOKEN;
const isPush = (request) => request.url.endsWith("/git-receive-pack");
const pushesTo = (host) => host.requests.filter((line) => line.endsWith("/git-receive-pack")).length;
const refusedWith = (code, words = "") => ({
  outcome: "refused",
  reason: { code, message: expect.stringContaining(words) },
});
const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, stdio: "pipe" });

afterEach(() => vi.unstubAllEnvs());

async function proposed(setting, files = { "a.txt": "a" }) {
  await commitFiles(setting.work, files);
  return propose(setting);
}

function hook({ bare }, name, script) {
  mkdirSync(join(bare, "hooks"), { recursive: true });
  writeFileSync(join(bare, "hooks", name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
}

async function sshProject(options = {}) {
  const setting = await project();
  const keys = join(tempFolder(), "it's 100% keys");
  mkdirSync(keys);
  const server = tempFolder();
  for (const [folder, name] of [
    [server, "host"],
    [keys, "deploy"],
    [keys, "other"],
  ]) {
    run(folder, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name);
  }
  const placeholder = createServer();
  const { port } = new URL(await listen(placeholder));
  await once(placeholder.close(), "close");
  writeFileSync(join(server, "authorized"), readFileSync(join(keys, "deploy.pub")));
  writeFileSync(join(keys, "known"), `[127.0.0.1]:${port} ${readFileSync(join(server, "host.pub"))}`);
  const settings = [
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey ${server}/host`,
    `AuthorizedKeysFile ${server}/authorized`,
  ];
  writeFileSync(
    join(server, "config"),
    [...settings, "StrictModes no", "PidFile none", "PasswordAuthentication no"].join("\n"),
  );
  // Run by root, sshd will not start without this folder.
  if (process.getuid() === 0) mkdirSync("/run/sshd", { recursive: true });
  const sshd = spawn(SSHD, ["-D", "-e", "-f", join(server, "config")]);
  onTestFinished(() => sshd.kill());
  expect(String(await once(sshd.stderr, "data"))).toContain("listening");
  const url = `ssh://${userInfo().username}@127.0.0.1:${port}${setting.bare}`;
  const access = { sshKeyFile: join(keys, "deploy"), knownHostsFile: join(keys, "known") };
  return { ...setting, url, access, keys, sshd, remote: open(url, { ...access, ...options }) };
}

for (const [kind, setUp] of [
  ["by path", (options) => project({}, options)],
  ["over HTTP", httpProject],
  ["over ssh", sshProject],
]) {
  describe.skipIf(setUp === sshProject && lacksSshd)(`the swap ${kind}`, () => {
    test("lands once: the same push again is for reconciling, and not a second success", async () => {
      const setting = await setUp();
      const proposal = await proposed(setting);
      expect(await proposal.send(Date.now() - 1)).toMatchObject(refusedWith("push_failed"));
      expect(await tipIn(setting.bare)).toBe("");
      expect(await proposal.send()).toEqual({ outcome: "accepted" });
      expect(await tipIn(setting.bare)).toBe(proposal.commit);
      expect((await proposal.send()).outcome).toBe("unknown");
    });

    test("is lost to any move of the branch, even back to an ancestor", async () => {
      const setting = await setUp();
      const { work, bare, head } = setting;
      const creation = await proposed(setting);
      await git(bare, "branch", BRANCH, head);
      expect(await creation.send()).toMatchObject(refusedWith("non_fast_forward"));
      await git(work, "push", "origin", BRANCH);
      const update = await proposed(setting, { "b.txt": "b" });
      await git(bare, "branch", "--force", BRANCH, head);
      expect(await update.send()).toMatchObject(refusedWith("non_fast_forward"));
      expect(await tipIn(bare)).toBe(head);
    });

    test("passes on why a protected branch was refused, and can be tried again", async () => {
      const setting = await setUp();
      hook(setting, "pre-receive", "printf 'Protected branch:\\033[2J ask the owner\\n'; exit 1");
      const proposal = await proposed(setting);
      // Newer versions of git defuse the escape themselves, in another notation.
      const message = expect.stringMatching(/Protected branch:(\\u\{1b\}|\^\[)\[2J ask the owner/);
      expect(await proposal.send()).toMatchObject({
        outcome: "refused",
        reason: { code: "push_rejected", message },
      });
      hook(setting, "pre-receive", "exit 0");
      expect(await proposal.send()).toEqual({ outcome: "accepted" });
    });

    test("is unknown when the upstream dies after taking it, and reading the upstream settles it", async () => {
      const setting = await setUp();
      hook(setting, "reference-transaction", '[ "$1" != committed ] || kill -9 $PPID');
      const proposal = await proposed(setting);
      expect((await proposal.send()).outcome).toBe("unknown");
      expect((await setting.remote.observe(BRANCH, proposal.commit)).landed).toBe(true);
    });
  });
}

test("an upstream by path that hangs is unknown, and one that is absent is unreachable", async () => {
  const setting = await project({}, { limits: { timeoutMs: 1_500 } });
  hook(setting, "pre-receive", "sleep 30");
  expect(await (await proposed(setting)).send()).toEqual({
    outcome: "unknown",
    message: expect.stringContaining("1.5 s"),
  });
  expect((await refusalOf(open(join(setting.root, "absent")).probe())).code).toBe("remote_unreachable");
});

test.skipIf(lacksSshd)(
  "ssh names a wrong key and an unknown host, and sends nothing to a server that is down",
  async () => {
    const setting = await sshProject();
    const probe = (change) => refusalOf(open(setting.url, { ...setting.access, ...change }).probe());
    expect((await probe({ sshKeyFile: join(setting.keys, "other") })).code).toBe(
      "broker_credentials_missing",
    );
    expect((await probe({ knownHostsFile: join(setting.keys, "none") })).message).toContain(
      "Host key verification failed",
    );
    const proposal = await proposed(setting);
    // A login that is kept would outlive the listener.
    setting.remote.hangUp();
    setting.sshd.kill();
    await once(setting.sshd, "exit");
    expect(await proposal.send()).toMatchObject(refusedWith("remote_unreachable", "Connection refused"));
  },
);

describe("smart HTTP", () => {
  const REPORT = { "content-type": "application/x-git-receive-pack-result" };

  test.each([
    ["a gateway's error", (response) => response.writeHead(502).end()],
    ["a time-out status", (response) => response.writeHead(408).end()],
    ["silence", () => {}],
    ["a dropped connection", (response) => response.destroy()],
    ["an empty answer", (response) => response.writeHead(200, REPORT).end()],
    ["a cut report", (response) => response.writeHead(200, REPORT).end("0013\x01000eunpack ok\n")],
    ["a web page", (response) => response.writeHead(200, { "content-type": "text/html" }).end("<p>ok")],
  ])("%s is unknown, and nothing is sent again", async (_, answer) => {
    const setting = await httpProject({ limits: { timeoutMs: 1_500 } });
    const proposal = await proposed(setting);
    setting.host.intercept = (request, response, pass) =>
      isPush(request) ? request.resume().on("end", () => answer(response)) : pass();
    expect((await proposal.send()).outcome).toBe("unknown");
    await setting.remote.probe();
    expect(pushesTo(setting.host)).toBe(1);
  });

  test("a connection that went stale while idle fails neither a push nor a read", async () => {
    const setting = await httpProject();
    const stale = new Set();
    setting.server.on("connection", (socket) => stale.add(socket));
    const proposal = await proposed(setting);
    for (const use of [() => proposal.send(), () => setting.remote.observe(BRANCH, proposal.commit)]) {
      const dead = new Set(stale);
      setting.host.intercept = (request, _, pass) =>
        dead.has(request.socket) ? request.socket.destroy() : pass();
      await sleep(600);
      expect([{ outcome: "accepted" }, { landed: true, tip: proposal.commit }]).toContainEqual(await use());
    }
  });

  test("a server that is down has been sent nothing", async () => {
    const setting = await httpProject();
    const proposal = await proposed(setting);
    setting.server.close().closeAllConnections();
    await sleep(600);
    expect(await proposal.send()).toMatchObject(refusedWith("remote_unreachable", "ECONNREFUSED"));
    expect((await refusalOf(setting.remote.observe(BRANCH, proposal.commit))).code).toBe(
      "remote_unreachable",
    );
  });

  test.each([1, 2 ** 22])(
    "an expired credential is named for a push of %i bytes, and a new one is used at once",
    async (bytes) => {
      let token = TOKEN;
      const setting = await httpProject({ credential: async () => token });
      const proposal = await proposed(setting, { data: randomBytes(bytes) });
      token = "expired";
      expect(await proposal.send()).toMatchObject(
        refusedWith("broker_credentials_missing", "A valid token is required."),
      );
      expect((await refusalOf(setting.remote.probe())).code).toBe("broker_credentials_missing");
      token = `somebody:${TOKEN}\r\n`;
      expect(await proposal.send()).toEqual({ outcome: "accepted" });
    },
  );

  test("the credential is in no message and no cached file, even when the upstream repeats it", async () => {
    const setting = await httpProject();
    const proposal = await proposed(setting);
    hook(setting, "pre-receive", `echo "no: ${TOKEN}"; exit 1`);
    const results = [await proposal.send()];
    for (const status of [403, 500]) {
      setting.host.intercept = ({ headers }, response) =>
        response.writeHead(status).end(`${TOKEN} ${headers.authorization}`);
      const inUrl = open(setting.url.replace("//", `//user:${TOKEN}@`));
      results.push(
        await proposal.send(),
        await refusalOf(setting.remote.probe()),
        await refusalOf(inUrl.probe()),
      );
    }
    for (const text of results.map((result) => JSON.stringify(result))) {
      expect(text).toContain("[credential]");
      expect(text).not.toMatch(new RegExp(`${TOKEN}|Basic \\w`));
    }
    const files = readdirSync(setting.remote.cacheDir, { recursive: true, withFileTypes: true }).filter(
      (entry) => entry.isFile(),
    );
    expect(files.length).toBeGreaterThan(5);
    expect(
      files.filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes(TOKEN)),
    ).toEqual([]);
  });

  test("no process is given the credential, or the broker's environment", async () => {
    const setting = await httpProject();
    await commitFiles(setting.work, { "a.txt": "a" });
    const folder = tempFolder();
    const script = `#!/bin/sh\n{ echo "$@"; env; } >> ${folder}/seen\nPATH='${process.env.PATH}' exec git "$@"\n`;
    writeFileSync(join(folder, "git"), script, { mode: 0o755 });
    vi.stubEnv("PATH", `${folder}:${process.env.PATH}`).stubEnv("UPSTREAM_TOKEN", TOKEN);
    expect(await (await propose(setting)).send()).toEqual({ outcome: "accepted" });
    const seen = readFileSync(join(folder, "seen"), "utf8");
    expect(seen).toContain("index-pack");
    expect(seen).not.toMatch(new RegExp(`${TOKEN}|Basic \\w`));
  });

  test("a server without protocol 2 is read from its first advertisement", async () => {
    const setting = await httpProject({}, { branch: "trunk" });
    setting.host.intercept = (request, _, pass) => {
      delete request.headers["git-protocol"];
      pass();
    };
    expect(await setting.remote.probe()).toEqual({ defaultBranch: "trunk" });
    const proposal = await proposed(setting);
    await proposal.send();
    expect((await setting.remote.observe(BRANCH, proposal.commit)).landed).toBe(true);
  });

  test("a rename is followed on the same origin, and another origin hears nothing", async () => {
    const setting = await httpProject();
    const { host, remote, root } = setting;
    await remote.probe();
    await git(root, "clone", "--bare", "project.git", "renamed.git");
    const moveTo = (origin) => (request, response, pass) =>
      request.url.startsWith("/project")
        ? response.writeHead(301, { location: origin + request.url.replace("project", "renamed") }).end()
        : pass();
    host.intercept = moveTo("");
    const proposal = await proposed(setting);
    await proposal.send();
    expect(await tipIn(join(root, "renamed.git"))).toBe(proposal.commit);

    const heard = vi.fn();
    const elsewhere = await listen(createServer(heard));
    host.intercept = moveTo(elsewhere);
    expect((await refusalOf(open(setting.url, { credential }).probe())).message).toContain(
      `${elsewhere}/renamed.git`,
    );
    expect(heard).not.toHaveBeenCalled();
  });

  async function httpsProject() {
    needs("openssl");
    const setting = await httpProject();
    const folder = tempFolder();
    const certify = (name, ...more) => {
      const key = [
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-keyout",
        `${name}.key`,
      ];
      run(folder, "openssl", "req", "-x509", ...key, "-subj", `/CN=${name}`, "-out", `${name}.pem`, ...more);
    };
    certify("authority");
    certify(
      "host",
      "-CA",
      "authority.pem",
      "-CAkey",
      "authority.key",
      "-addext",
      "subjectAltName=IP:127.0.0.1,DNS:git.test",
    );
    const [key, cert] = ["host.key", "host.pem"].map((name) => readFileSync(join(folder, name)));
    const secure = `${await listen(createTlsServer({ key, cert }, setting.backend), "https")}/project.git`;
    return { ...setting, secure, caFile: join(folder, "authority.pem") };
  }

  test("HTTPS trusts the authority in caFile or GIT_SSL_CAINFO, and otherwise refuses it", async () => {
    const { secure, caFile, ...setting } = await httpsProject();
    expect((await refusalOf(open(secure, { credential }).probe())).message).toMatch(/certificate/);
    expect(
      (await refusalOf(open(secure, { credential, caFile: `${caFile}.absent` }).probe())).message,
    ).toContain(".absent");
    const proposal = await proposed({ ...setting, remote: open(secure, { credential, caFile }) });
    expect(await proposal.send()).toEqual({ outcome: "accepted" });
    vi.stubEnv("GIT_SSL_CAINFO", caFile);
    expect(await open(secure, { credential }).probe()).toEqual({ defaultBranch: "main" });
  });

  test("proxy variables are honoured, no_proxy among them", async () => {
    const { secure, caFile, ...setting } = await httpsProject();
    // Loopback is never reached through a proxy, so the upstream needs a name.
    onTestFinished(resolveTestNames());
    const named = (url) => url.replace("127.0.0.1", "git.test");
    const seen = [];
    const proxy = createServer((request, response) => {
      seen.push(request.method);
      const { method, headers } = request;
      request.pipe(
        httpRequest(request.url, { method, headers }, (answer) =>
          answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
        ),
      );
    }).on("connect", (request, socket) => {
      seen.push(request.method);
      const onward = connect(new URL(secure).port, "127.0.0.1", () =>
        socket.write("HTTP/1.1 200 OK\r\n\r\n"),
      );
      for (const [from, to] of [
        [socket, onward],
        [onward, socket],
      ])
        from.on("error", () => to.destroy()).pipe(to);
    });
    const address = await listen(proxy);
    vi.stubEnv("https_proxy", address)
      .stubEnv("http_proxy", new URL(address).host)
      .stubEnv("no_proxy", "example.com");
    for (const [url, method] of [
      [secure, "CONNECT"],
      [setting.url, "POST"],
    ]) {
      const proposal = await proposed(
        { ...setting, remote: open(named(url), { credential, caFile }) },
        { [method]: "x" },
      );
      expect(await proposal.send()).toEqual({ outcome: "accepted" });
      expect(seen.splice(0).at(-1)).toBe(method);
    }
    vi.stubEnv("no_proxy", "git.test");
    await open(named(secure), { credential, caFile }).probe();
    expect(seen).toEqual([]);
  });
});
