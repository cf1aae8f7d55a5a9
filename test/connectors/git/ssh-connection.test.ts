// The login that a remote's ssh sessions share, with a real sshd.
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { connect, createServer } from "node:net";
import { userInfo } from "node:os";
import { join } from "node:path";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { sshAddressOf } from "../../../src/connectors/git/upstream/ssh-address.ts";
import { freePort, lacks, SSHD } from "../../e2e/setup/support.ts";
import { commitFiles, git, tempFolder, tryGit } from "../../support/git.ts";
import { BRANCH, open, project, propose, refusalOf, tipIn } from "./harness.ts";

const PATIENT = { timeout: 60_000, interval: 20 };

afterEach(() => vi.restoreAllMocks());

/** `connections` are those that were ever made, and `sessions` the services that the host was asked to run. */
async function sshProject() {
  const [setting, dir, port] = [await project(), tempFolder(), await freePort()];
  for (const name of ["host", "key", "other"])
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", join(dir, name)]);
  copyFileSync(join(dir, "key.pub"), join(dir, "authorized"));
  const settings = [
    ...[`ListenAddress 127.0.0.1:${port}`, `HostKey ${dir}/host`, `AuthorizedKeysFile ${dir}/authorized`],
    ...["StrictModes no", "PidFile none", "AcceptEnv GIT_PROTOCOL", "KexAlgorithms curve25519-sha256"],
    `SetEnv HOME=${dir}`,
    `ForceCommand echo "$SSH_ORIGINAL_COMMAND" >> ${dir}/sessions; eval "$SSH_ORIGINAL_COMMAND"`,
  ];
  writeFileSync(join(dir, "config"), settings.join("\n"));
  // Run by root, sshd will not start without this folder.
  if (process.getuid() === 0) mkdirSync("/run/sshd", { recursive: true });
  const sshd = spawn(SSHD, ["-D", "-e", "-f", join(dir, "config")]);
  onTestFinished(() => sshd.kill());
  await once(sshd.stderr, "data");
  const connections = [];
  const relay = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    connections.push(near);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ])
      from
        .on("error", () => {})
        .on("close", () => to.destroy())
        .pipe(to);
  }).listen(0, "127.0.0.1");
  await once(relay, "listening");
  onTestFinished(() => void relay.close());
  const near = relay.address().port;
  writeFileSync(join(dir, "known"), `[127.0.0.1]:${near} ${readFileSync(join(dir, "host.pub"))}`);
  const remote = open(`ssh://${userInfo().username}@127.0.0.1:${near}${setting.bare}`, {
    // Longer than a socket's path may be.
    cacheDir: join(tempFolder(), "it's 100% a long name ".repeat(6)),
    sshKeyFile: join(dir, "key"),
    knownHostsFile: join(dir, "known"),
  });
  const sessions = () => readFileSync(join(dir, "sessions"), "utf8").match(/^git-\w+-pack/gm);
  const stillOpen = () => connections.filter(({ destroyed }) => !destroyed).length;
  return { ...setting, remote, dir, connections, sessions, stillOpen };
}

describe.skipIf(lacks(SSHD))("over ssh", () => {
  test("pushes share one login, and every session that one needs is open before it is sent", async () => {
    // However slow this machine is, what was read or opened ahead does not grow old.
    vi.spyOn(performance, "now").mockReturnValue(performance.now());
    const { setTimeout: later } = globalThis;
    vi.spyOn(globalThis, "setTimeout").mockImplementation((act, ms) => later(act, ms === 5000 ? 60_000 : ms));
    const setting = await sshProject();
    const { remote, work, dir, sessions } = setting;
    await remote.ensureMirror();
    for (const name of ["a", "b"]) {
      writeFileSync(join(dir, "sessions"), "");
      await commitFiles(work, { [name]: name === "a" ? name : randomBytes(2 ** 19) });
      const proposal = await propose(setting);
      const needed = ["git-receive-pack", "git-upload-pack", "git-upload-pack"];
      await expect.poll(() => sessions()?.sort(), PATIENT).toEqual(needed);
      expect(await proposal.send()).toEqual({ outcome: "accepted" });
      expect(await remote.observe(BRANCH, proposal.commit)).toEqual({ landed: true, tip: proposal.commit });
      expect(sessions().sort()).toEqual(needed);
      await proposal.quarantine.discard();
    }
    expect(setting.connections).toHaveLength(1);

    const logins = join(remote.cacheDir, "ssh");
    const [folder] = readdirSync(logins).map((name) => join(logins, name));
    expect([statSync(folder).mode & 0o777, statSync(join(folder, "socket")).isSocket()]).toEqual([
      0o700,
      true,
    ]);
    await remote.close();
    expect(existsSync(folder)).toBe(false);
    await expect.poll(setting.stillOpen, PATIENT).toBe(0);
  });

  test("the reading after a push shows what has happened since its session was opened", async () => {
    const setting = await sshProject();
    const { remote, work, bare, head } = setting;
    await commitFiles(work, { a: "a" });
    const proposal = await propose(setting);
    expect(await proposal.send()).toEqual({ outcome: "accepted" });
    await git(bare, "branch", "--force", BRANCH, head);
    expect(await remote.observe(BRANCH, proposal.commit)).toEqual({ landed: false, tip: head });

    // Past some hundreds of refs they are asked for by name, and are still the live ones.
    const input = Array.from({ length: 400 }, (_, pull) => `create refs/pull/${pull}/head ${head}\n`).join(
      "",
    );
    await tryGit(bare, ["update-ref", "--stdin"], { input });
    for (const tip of [proposal.commit, head]) {
      await git(bare, "branch", "--force", BRANCH, tip);
      expect(await remote.tips([BRANCH])).toEqual(new Map([[BRANCH, tip]]));
    }
  });

  test("a login is replaced when it is cut, loses its socket, grows old, or its key changes", async () => {
    const setting = await sshProject();
    const { remote, work, bare, dir, connections, stillOpen } = setting;
    await commitFiles(work, { a: "a" });
    const proposal = await propose(setting);
    connections[0].destroy();
    expect(await remote.probe()).toEqual({ defaultBranch: "main" });

    // The host has revoked the key, and only a new login can find that out.
    const authorized = readFileSync(join(dir, "authorized"));
    writeFileSync(join(dir, "authorized"), "");
    const clock = vi.spyOn(Date, "now");
    const began = Date.now();
    for (let minute = 1; minute <= 6; minute++) {
      clock.mockReturnValue(began + minute * 60_000);
      await remote.probe().catch(() => {});
    }
    await expect.poll(stillOpen, PATIENT).toBe(0);
    expect((await refusalOf(remote.probe())).code).toBe("broker_credentials_missing");
    clock.mockRestore();
    writeFileSync(join(dir, "authorized"), authorized);
    await remote.probe();

    const key = readFileSync(join(dir, "key"));
    rmSync(join(dir, "key.pub"));
    copyFileSync(join(dir, "other"), join(dir, "key"));
    expect((await proposal.send()).reason.code).toBe("broker_credentials_missing");
    expect(await tipIn(bare)).toBe("");
    await expect.poll(stillOpen, PATIENT).toBe(0);

    writeFileSync(join(dir, "key"), key);
    await remote.probe();
    rmSync(join(remote.cacheDir, "ssh"), { recursive: true });
    expect(await proposal.send()).toEqual({ outcome: "accepted" });
    for (const connection of connections) connection.destroy();
  });
});

test.each([
  ["git@example.com:team/project.git", ["--", "git@example.com"], "team/project.git"],
  ["alias:/srv/a b", ["--", "alias"], "/srv/a b"],
  ["ssh://git@example.com:2222/team/a%20b.git", ["-p", "2222", "--", "git@example.com"], "/team/a b.git"],
  ["ssh://[::1]/~me/project", ["--", "::1"], "~me/project"],
])("the address %s is read as git reads it", (url, destination, path) => {
  expect(sshAddressOf(url)).toEqual({ destination, path });
});

test.each([
  "/srv/a:b",
  "git://example.com/a",
  "ext::command",
  "ssh://-oSetting=1/a",
  "host:-a",
  "[host:22]:a",
])("%s is left to git", (url) => expect(sshAddressOf(url)).toBeUndefined());
