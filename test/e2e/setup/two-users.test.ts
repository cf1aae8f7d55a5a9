// Makes real users, sudo rules and a unit under a name of its own, and removes them again.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, cpSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findAccount } from "../../../src/cli/service/find-account.ts";
import { layoutOf } from "../../../src/cli/service/layout.ts";
import { copyProgram } from "../../../src/cli/service/program.ts";
import { BIN, scratch } from "../../support/cli.ts";
import { git } from "../../support/git.ts";
import { freePort, gitHost, inTerminal, lacks, PASSPHRASE, runProgram, TOKEN } from "./support.ts";

const canRun = process.platform === "linux" && process.getuid() === 0 && existsSync("/usr/bin/sudo");

/** A person who keeps Node and the program in a private home folder, as with nvm and a clone. */
function makePerson(layout) {
  const name = `${layout.name}-person`;
  const home = `/home/${name}`;
  const adminRule = `${layout.sudoersFile}-person`;
  onTestFinished(() => {
    for (const file of [adminRule, layout.sudoersFile, layout.unitFile]) rmSync(file, { force: true });
    for (const user of [name, layout.agentUser])
      spawnSync("/usr/sbin/userdel", ["--force", "--remove", user]);
    spawnSync("/usr/sbin/userdel", ["--force", layout.brokerUser]);
  });
  execFileSync("/usr/sbin/useradd", ["--create-home", "--user-group", "--home-dir", home, name]);
  copyProgram(resolve(BIN, "../../.."), join(home, "waybill"));
  cpSync(process.execPath, join(home, "node"));
  writeFileSync(join(home, "token"), TOKEN);
  execFileSync("chown", ["-R", `${name}:`, home]);
  chmodSync(home, 0o700);

  const waybill = [join(home, "node"), join(home, "waybill/dist/bin/waybill.cjs")];
  const env = {
    HOME: home,
    PATH: "/usr/bin:/bin",
    TERM: "xterm",
    WAYBILL_PASSPHRASE: PASSPHRASE,
    GH_TOKEN: TOKEN,
  };
  const options = {
    ...findAccount(name),
    cwd: home,
    env: { ...env, SSH_AUTH_SOCK: join(home, "agent.sock") },
  };
  return {
    home,
    run: (...args) => runProgram([...waybill, ...args], options),
    start: (...args) => spawn(waybill[0], [waybill[1], ...args], options),
    inTerminal: (...args) => inTerminal([...waybill, ...args], options),
    /** Root's rights last only for this, so that all else rests on the rule that was installed. */
    async asAdministrator(act) {
      writeFileSync(adminRule, `${name} ALL=(root) NOPASSWD: ${waybill.join(" ")} *\n`, { mode: 0o440 });
      return act().finally(() => rmSync(adminRule));
    },
  };
}

async function succeeds(running) {
  const { code, stdout, stderr } = await running;
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

test.skipIf(lacks("root and sudo on Linux", canRun))(
  "an agent's own user lands a push through the broker, and in no other way",
  async () => {
    expect(canRun).toBe(true);
    const dir = scratch();
    chmodSync(dir, 0o755);
    const name = `wb${randomBytes(5).toString("hex")}`;
    const layout = layoutOf("linux", {
      name,
      programDir: join(dir, "Zoë & co"),
      stateDir: join(dir, "l'état 100%"),
    });
    const places = ["--name", name, "--program-dir", layout.programDir, "--state-dir", layout.home];
    const [host, person] = [await gitHost(), makePerson(layout)];

    const party = ["--agent", "builder", "--human", "owner", "--url", `http://127.0.0.1:${await freePort()}`];
    await succeeds(
      person.run("init", "--remote", `origin=${host.url}`, "--credential-file", "token", ...party, "--yes"),
    );
    await succeeds(person.run("login", ".waybill/identities/owner.json"));
    await person.asAdministrator(async () => {
      const install = person.inTerminal("service", "install", ...places, "--no-start");
      await install.answer(`Make the user ${layout.agentUser} too?`);
      await install.answer("Go ahead?", "y");
      expect(await install.exited, install.screen()).toBe(0);
      expect(install.screen()).toContain(`--remote ${host.url}`);
      expect(install.screen()).not.toContain("Warning");
    });
    expect(statSync(join(layout.programDir, "bin/node")).uid).toBe(0);
    expect(existsSync(join(person.home, ".waybill"))).toBe(false);
    expect(existsSync(join(layout.programDir, "node_modules/vitest"))).toBe(false);

    // In systemd's stead.
    const broker = spawn(layout.launcher, ["serve", "--home", layout.home], {
      ...findAccount(layout.brokerUser),
      cwd: "/",
      env: { PATH: "/usr/bin:/bin" },
    });
    const stopped = once(broker, "close");
    onTestFinished(() => broker.kill("SIGKILL"));
    expect(String(await Promise.race([once(broker.stdout, "data"), stopped]))).toContain("listening");

    const run = ["run", "--user", layout.agentUser, "--"];
    const agent = (script, ...args) =>
      person.run(
        ...run,
        "env",
        "GIT_CONFIG_NOSYSTEM=1",
        "GIT_TERMINAL_PROMPT=0",
        "sh",
        "-ec",
        script,
        "sh",
        ...args,
      );
    const socket = join(dir, "engine.sock");
    const engine = createServer(() => expect.unreachable()).listen(socket);
    onTestFinished(() => engine.close());
    await once(engine, "listening");
    chmodSync(socket, 0o600);
    async function doctor() {
      const where = ["--home", layout.home, "--person-home", person.home, "--engine-socket", socket];
      const { code, stdout } = await agent('waybill doctor --json "$@"', ...where, "--remote", host.url);
      expect(stdout).not.toContain(TOKEN);
      const { verdict, findings } = JSON.parse(stdout);
      return [
        code,
        verdict,
        ...findings.filter(({ state }) => state !== "closed").map(({ detail }) => detail),
      ];
    }

    const variables = await succeeds(person.run(...run, "env"));
    expect(variables.match(/^\w+/gm).sort().join(" ")).toBe("HOME LOGNAME OLDPWD PATH PWD SHELL TERM USER");
    expect(await succeeds(agent('id -Gn; pwd; echo "$1"', "a 'b' $HOME"))).toBe(
      `${layout.agentUser}\n${layout.agentHome}\na 'b' $HOME\n`,
    );
    expect((await agent("exit 7")).code).toBe(7);
    expect((await person.run("run", "--user", layout.agentUser, "--dir", ".", "ls")).stderr).toContain("cd");
    const sleeper = person.start(...run, "sh", "-c", "echo $$; exec sleep 20");
    const sleeperId = Number(await once(sleeper.stdout, "data"));
    sleeper.kill();
    expect([await once(sleeper, "close"), existsSync(`/proc/${sleeperId}`)]).toEqual([[143, null], false]);
    const terminals = person.inTerminal(...run, "sh", "-c", 'stat -c "terminal of %U" "$(tty)"');
    await terminals.exited;
    expect(terminals.screen()).toContain(`terminal of ${layout.agentUser}`);
    for (const secret of [join(layout.home, "credentials/origin/token"), join(person.home, "token")])
      expect((await agent('cat "$1"', secret)).stderr).toContain("Permission denied");
    expect((await agent('touch "$1"', layout.launcher)).stderr).toContain("Permission denied");

    await succeeds(
      person.run(
        "send",
        "builder",
        "Add a file",
        "--push",
        "origin:agent/a",
        "--paths",
        "src/**",
        "--key",
        "a",
      ),
    );
    await succeeds(
      agent("waybill claim a --clone work; cd work; echo a > src/a.js; git add .; git commit -m 'Add a'"),
    );
    const commit = (await succeeds(agent("git -C work rev-parse HEAD"))).trim();
    await succeeds(agent("git clone work plain"));
    const pushDirectly = () => agent('git -C plain push "$1" HEAD:refs/heads/direct', host.url);
    expect((await pushDirectly()).stderr).toContain("could not read Username");
    expect((await agent("git -C work push")).stderr).toContain("staged");
    await succeeds(person.run("approve", "a", "--commit", commit));
    expect(await git(host.repo.bare, "rev-parse", "agent/a")).toBe(commit);
    expect(await doctor()).toEqual([0, "enforced"]);

    const loosened = [
      [layout.home, 0o755, "can open the broker's home"],
      [dir, 0o777, "can replace the broker's home"],
      [socket, 0o666, "can start containers"],
      [person.home, 0o777, "can write"],
    ];
    for (const [path, mode, words] of loosened) {
      const before = statSync(path).mode;
      chmodSync(path, mode);
      expect(await doctor()).toEqual([2, "not_enforced", expect.stringContaining(words)]);
      chmodSync(path, before);
    }
    const rule = readFileSync(layout.sudoersFile, "utf8");
    writeFileSync(layout.sudoersFile, `${rule}${layout.agentUser} ALL=(root) NOPASSWD: /usr/bin/true\n`);
    expect(await doctor()).toEqual([2, "not_enforced", expect.stringContaining("through sudo")]);
    writeFileSync(layout.sudoersFile, rule);

    const login = new URL(host.url).origin.replace("//", `//git:${TOKEN}@`);
    await succeeds(
      agent('git config --global credential.helper "store --file ~/kept"; echo "$1" > kept', login),
    );
    expect(await doctor()).toEqual([
      2,
      "not_enforced",
      expect.stringContaining("with git's credential helper"),
    ]);
    await succeeds(pushDirectly());

    const asRoot = (...args) =>
      runProgram([layout.launcher, ...args], { cwd: person.home, env: { PATH: "/usr/bin:/bin" } });
    await succeeds(
      asRoot("remote", "add", "second", host.url, "--credential-file", "token", "--home", layout.home),
    );
    expect(statSync(join(layout.home, "waybill.json")).uid).toBe(findAccount(layout.brokerUser).uid);

    broker.kill();
    await stopped;
    await person.asAdministrator(async () => {
      await succeeds(person.run("service", "install", ...places, "--no-start", "--yes"));
      await succeeds(person.run("service", "uninstall", ...places, "--yes"));
    });
    expect([layout.unitFile, layout.sudoersFile, layout.programDir].filter(existsSync)).toEqual([]);
    expect(readFileSync(join(layout.home, "credentials/origin/token"), "utf8")).toBe(`${TOKEN}\n`);
  },
  300_000,
);
