import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { findProgram, missingPrograms } from "../../src/wall/programs.ts";
import { lacks } from "../e2e/setup/support.ts";
import { tempFolder } from "./git.ts";
import { isOnPath } from "./needs.ts";

export const lacksWall = lacks(
  "bubblewrap, socat, curl, openssl and python3, on Linux",
  process.platform === "linux" && !missingPrograms() && ["curl", "openssl", "python3"].every(isOnPath),
);

/** Never from the person's PATH, on which tests put stand-ins. */
const systems = (name) => findProgram(name, process.env.PATH.split(":"));

const NOBODY = 65534;
const isRoot = process.getuid() === 0;
const AS_PERSON = isRoot
  ? [systems("setpriv"), `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"]
  : [];
const LOOPBACK = fileURLToPath(new URL("loopback.js", import.meta.url));

/** Collects a process's output. Its standard input is closed once `input` is written. */
export async function outputOf(child, input = "") {
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  return { code, stdout, stderr };
}

/**
 * An ordinary user with a made-up home folder and a clean environment. What they run is in a network namespace
 * with only loopback, on which the only servers are those of the test's that were passed to `reach`.
 */
export function makePerson() {
  const dir = tempFolder();
  const home = join(dir, "home");
  chmodSync(dir, 0o755);
  mkdirSync(home);
  const sockets = {};
  const mounts = [];
  const person = {
    dir,
    home,
    env: {
      HOME: home,
      PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
      LANG: "C.UTF-8",
      TERM: "xterm-256color",
    },

    /** Gives the person what the test has made in their folder. */
    own() {
      if (isRoot) execFileSync("chown", ["-hR", `${NOBODY}:${NOBODY}`, dir]);
    },
    /** Paths are from the home folder. A file that starts with `#!` is a program. */
    write(files) {
      for (const [name, content] of Object.entries(files)) {
        mkdirSync(dirname(join(home, name)), { recursive: true });
        writeFileSync(join(home, name), content, { mode: content.startsWith("#!") ? 0o755 : 0o644 });
      }
      person.own();
    },
    /** Shows a folder that is too large to copy at a place in the home folder. */
    mount(folder, name) {
      mkdirSync(join(home, name), { recursive: true });
      mounts.push("--ro-bind", folder, join(home, name));
      person.own();
    },
    /** Shows a file of the test's in place of one of the system's. */
    replace: (path, file) => void mounts.push("--ro-bind", file, path),
    /** Puts one of the test's servers on the person's loopback, at the same port. */
    async reach(url) {
      const { port } = new URL(url);
      sockets[port] = join(dir, `${port}.sock`);
      const server = createServer({ allowHalfOpen: true }, (caller) => {
        const onward = connect({ port: Number(port), host: "127.0.0.1", allowHalfOpen: true });
        caller
          .on("error", () => onward.destroy())
          .pipe(onward.on("error", () => caller.destroy()))
          .pipe(caller);
      });
      await once(server.listen(sockets[port]), "listening");
      onTestFinished(() => void server.close());
      person.own();
    },
    /** The words that run a command as the person. */
    words: (command) => [
      ...[systems("bwrap"), "--dev-bind", "/", "/", "--unshare-net", ...mounts, ...AS_PERSON],
      ...[process.execPath, LOOPBACK, JSON.stringify(sockets), ...command],
    ],
    start(command, { cwd = home, env = {} } = {}) {
      const [program, ...args] = person.words(command);
      const child = spawn(program, args, { cwd, env: { ...person.env, ...env }, detached: true });
      onTestFinished(() => {
        if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, "SIGKILL");
      });
      return child;
    },
    /** A script that needs no server, outside any wall. Gives its output, and throws if it fails. */
    async sh(script, cwd = home) {
      const [program, ...args] = [...AS_PERSON, "bash", "-ec", script];
      const { code, stdout, stderr } = await outputOf(spawn(program, args, { cwd, env: person.env }));
      if (code !== 0) throw new Error(`${script} exited with ${code}: ${stderr}`);
      return stdout.trim();
    },
  };
  person.own();
  return person;
}
