// A person who uses the real `waybill` in their own clone. All their commands share one loopback-only network
// namespace, so that a broker in the background is there for the next.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { runningBrokers } from "../../src/cli/run/running.ts";
import { DOWN, gitHost, inTerminal, PASSPHRASE, TOKEN } from "../e2e/setup/support.ts";
import { BIN } from "../support/cli.ts";
import { git, tempFolder } from "../support/git.ts";
import { makePerson, outputOf } from "../support/person.ts";

export const WITH_PASSPHRASE = { env: { WAYBILL_PASSPHRASE: PASSPHRASE } };

/** A private repository on a small git host, and a clone of it whose origin has no credential. */
export async function makeForge(token = TOKEN) {
  const host = await gitHost(token);
  const work = tempFolder();
  await git(work, "clone", "--quiet", "--no-local", host.repo.bare, ".");
  await git(work, "remote", "set-url", "origin", host.url);
  return { ...host, work, token };
}

export const storedCredential = (url, token) => `${new URL(url).origin.replace("//", `//pat:${token}@`)}\n`;

/** Git's credential store holds `token`, if there is one. `prepare` gives the person servers and mounts. */
export async function makeEngineer({ url, work, token }, prepare = async (_person) => {}) {
  const person = makePerson();
  const checkout = join(person.home, "project");
  cpSync(work, checkout, { recursive: true });
  person.write({
    ".gitconfig": "[user]\nname = Pat Example\nemail = pat@example.com\n[credential]\nhelper = store\n",
    ".git-credentials": token ? storedCredential(url, token) : "",
    ".local/bin/waybill": `#!/bin/sh\nexec node ${BIN} "$@"\n`,
  });
  person.env.PATH = `${person.home}/.local/bin:${person.env.PATH}`;
  await person.reach(url);
  await prepare(person);

  const holder = person.start(["sh", "-c", "echo $$; exec cat"]);
  const pid = String(await once(holder.stdout, "data")).trim();
  const asPerson =
    process.getuid() === 0 ? ["--setuid=65534", "--setgid=65534"] : ["-U", "--preserve-credentials"];
  const words = (command, cwd) => [
    "/usr/bin/nsenter",
    "-t",
    pid,
    "-n",
    "-m",
    ...asPerson,
    "env",
    "-C",
    cwd,
    ...command,
  ];
  const brokers = (home = ".waybill") => runningBrokers(join(person.home, home));
  const children = [];
  onTestFinished(() => {
    for (const child of children) child.kill("SIGKILL");
    for (const broker of [...brokers(), ...brokers("H")]) process.kill(broker.pid, "SIGKILL");
  });

  const engineer = {
    ...person,
    checkout,
    /** Those that serve ~/.waybill, or ~/H if that is named. */
    brokers,
    outside: (script, cwd = checkout) => person.sh(script, cwd),
    read: (name) => readFileSync(join(checkout, name), "utf8"),
    has: (name) => existsSync(join(checkout, name)),
    appears: (name) => expect.poll(() => engineer.has(name), { timeout: 60_000, interval: 20 }).toBe(true),
    start(command, { cwd = checkout, env = {} } = {}) {
      const [program, ...args] = words(command, cwd);
      children.push(spawn(program, args, { env: { ...person.env, ...env } }));
      return children.at(-1);
    },
    waybill: (args, options = {}) => outputOf(engineer.start(["waybill", ...args], options)),
    async must(args, options = {}) {
      const result = await engineer.waybill(args, options);
      expect(result.code, JSON.stringify(result)).toBe(0);
      return result;
    },
    setUp: () => engineer.must(["run", "--yes", "true"], WITH_PASSPHRASE),
    inTerminal: (command, cwd = checkout) => inTerminal(words(command, cwd), { env: person.env }),
    /** A bare `waybill approve` at a terminal. Gives what it showed. */
    async approve() {
      const { answer, exited, screen } = engineer.inTerminal(["waybill", "approve"]);
      await answer("What about", DOWN);
      await answer("Passphrase for key", PASSPHRASE);
      expect(await exited, screen()).toBe(0);
      return screen();
    },
    async killBroker() {
      const [broker] = brokers();
      process.kill(broker.pid, "SIGKILL");
      await expect.poll(() => brokers().map(({ pid }) => pid)).not.toContain(broker.pid);
      return broker;
    },
  };
  return engineer;
}

/** An agent's whole task, for `waybill run sh -c`. */
export const pushTo = (branch) =>
  `git switch -qc ${branch} && echo Hello > HELLO.md && git add -A && git commit -qm Hello && git push -u origin ${branch}`;
