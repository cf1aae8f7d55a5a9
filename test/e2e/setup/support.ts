import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { userInfo } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { stripVTControlCharacters } from "node:util";
import { expect, onTestFinished } from "vitest";
import { gitBackend } from "../../../src/cli/demo/upstream.ts";
import { scratch } from "../../support/cli.ts";
import { makeRepository } from "../../support/git.ts";

export const TOKEN = "planted-push-token-51c9";
export const READ_TOKEN = "planted-read-token-88e0";
export const PASSPHRASE = "a passphrase for tests";
export const DOWN = "\x1b[B";
export const SSHD = "/usr/sbin/sshd";
export const PYTHON = "/usr/bin/python3";

export { lacks } from "../../support/needs.ts";

export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

export async function freePort() {
  const { server } = await listen(() => {});
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** A git host that takes pushes with one token, and only reads with another. */
export async function gitHost(token = TOKEN) {
  const repo = await makeRepository();
  const [writer, reader] = [token, READ_TOKEN].map((token) => gitBackend({ root: repo.root, token }));
  const requests = [];
  const { url } = await listen((request, response) => {
    requests.push(`${request.method} ${request.url}`);
    const basic = Buffer.from(request.headers.authorization?.slice(6) ?? "", "base64").toString();
    if (!basic.endsWith(READ_TOKEN)) writer(request, response);
    else if (request.url.includes("receive-pack")) response.writeHead(403).end();
    else reader(request, response);
  });
  return { repo, requests, url: `${url}/project.git` };
}

/** A git host over ssh. Its folder holds the keys `writer` and `reader`, and `known_hosts`. */
export async function sshHost() {
  const [dir, repo, port] = [scratch(), await makeRepository(), await freePort()];
  const [host, writer, reader] = ["host", "writer", "reader"].map((name) => {
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", join(dir, name)]);
    return readFileSync(join(dir, `${name}.pub`), "utf8");
  });
  const onlyReading = `case $SSH_ORIGINAL_COMMAND in git-upload-pack*) git upload-pack ${repo.bare};; *) echo This key is read-only >&2; exit 1;; esac`;
  writeFileSync(join(dir, "authorized"), `${writer}command="${onlyReading}" ${reader}`);
  writeFileSync(join(dir, "known_hosts"), `[127.0.0.1]:${port} ${host}`);
  const settings = [
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey ${dir}/host`,
    `AuthorizedKeysFile ${dir}/authorized`,
  ];
  writeFileSync(join(dir, "config"), [...settings, "StrictModes no", "PidFile none"].join("\n"));
  // Run by root, sshd will not start without this folder.
  if (process.getuid() === 0) mkdirSync("/run/sshd", { recursive: true });
  const sshd = spawn(SSHD, ["-D", "-e", "-f", join(dir, "config")]);
  onTestFinished(() => sshd.kill());
  expect(String(await once(sshd.stderr, "data"))).toContain("listening");
  return { dir, url: `ssh://${userInfo().username}@127.0.0.1:${port}${repo.bare}` };
}

/** Runs a program to its end, with only the variables given. */
export async function runProgram([program, ...args], options = {}) {
  const child = spawn(program, args, { env: {}, stdio: ["ignore", "pipe", "pipe"], ...options });
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  return { code, stdout, stderr };
}

/** A program on a real terminal. */
export function inTerminal(command, options) {
  const pty = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
  const sized = ["/bin/sh", "-c", '/bin/stty cols 300 rows 50; exec "$@"', "sh", ...command];
  const child = spawn(PYTHON, ["-c", pty, ...sized], options);
  onTestFinished(() => child.kill());
  let raw = "";
  let answeredUpTo = 0;
  child.stdout.setEncoding("utf8").on("data", (chunk) => {
    raw += chunk;
  });
  return {
    exited: once(child, "close").then(([code]) => code),
    pressEnter: () => child.stdin.write("\r"),
    screen: () => stripVTControlCharacters(raw),
    async answer(question, keys = "") {
      const unanswered = () => stripVTControlCharacters(raw.slice(answeredUpTo));
      await expect.poll(unanswered, { timeout: 30_000, interval: 20 }).toContain(question);
      answeredUpTo = raw.length;
      child.stdin.write(`${keys}\r`);
    },
  };
}

/** Every file under a folder, with its content. */
export function snapshot(folder) {
  const paths = readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
  return Object.fromEntries(
    paths.map((path) => [path, statSync(path).isFile() && readFileSync(path, "latin1")]),
  );
}
