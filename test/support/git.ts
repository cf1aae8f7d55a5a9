import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { devNull, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { afterAll } from "vitest";

const folders = [];
afterAll(() => {
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
});

/** Removed when the test file ends. */
export function tempFolder() {
  folders.push(realpathSync(mkdtempSync(join(tmpdir(), "waybill-"))));
  return folders.at(-1);
}

/** Nothing of the machine's own git settings, and never a prompt. */
export const GIT_ENV = {
  PATH: process.env.PATH,
  LC_ALL: "C",
  GIT_CONFIG_GLOBAL: devNull,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_TERMINAL_PROMPT: "0",
  GIT_AUTHOR_NAME: "builder",
  GIT_AUTHOR_EMAIL: "builder@example.com",
  GIT_COMMITTER_NAME: "builder",
  GIT_COMMITTER_EMAIL: "builder@example.com",
};

/** Runs git without blocking, so that a server in this process can answer it. Failure is a result. */
export async function tryGit(cwd, args, { input = "", env = {} } = {}) {
  const child = spawn("git", args, { cwd, env: { ...GIT_ENV, ...env } });
  child.stdin.on("error", () => {}).end(input);
  const [bytes, stderr, [code]] = await Promise.all([
    buffer(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  return { code, stdout: bytes.toString(), stderr, bytes };
}

/** Git's trimmed output. Failure throws. */
export async function git(cwd, ...args) {
  const { code, stdout, stderr } = await tryGit(cwd, args);
  if (code !== 0) throw new Error(`git ${args.join(" ")} exited with ${code}: ${stderr}${stdout}`);
  return stdout.trim();
}

/** Writes the files (null deletes one), commits everything, and gives the commit's id. */
export async function commitFiles(work, files, message = "Change files") {
  for (const [name, content] of Object.entries(files)) {
    const path = join(work, name);
    mkdirSync(dirname(path), { recursive: true });
    if (content === null) rmSync(path);
    else writeFileSync(path, content);
  }
  await git(work, "add", "--all");
  await git(work, "commit", "--quiet", "--allow-empty", "--message", message);
  return git(work, "rev-parse", "HEAD");
}

/**
 * A bare repository at `root/name.git`, and a working copy whose `origin` it is.
 * With `files: null` both stay empty.
 */
export async function makeRepository({
  root = tempFolder(),
  name = "project",
  branch = "main",
  files = { "README.md": "# Project\n", "src/app.js": "export const app = 1;\n" },
} = {}) {
  const bare = join(root, `${name}.git`);
  const work = tempFolder();
  await git(root, "init", "--quiet", "--bare", "--template=", "--initial-branch", branch, bare);
  await git(work, "init", "--quiet", "--template=", "--initial-branch", branch);
  await git(work, "remote", "add", "origin", bare);
  if (files === null) return { root, bare, work, head: null };
  const head = await commitFiles(work, files, "Start the project");
  await git(work, "push", "--quiet", "origin", branch);
  return { root, bare, work, head };
}

/** The quarantines of a remote's cache. */
export function quarantinesLeftIn(cacheDir) {
  const root = join(cacheDir, "quarantine");
  return existsSync(root) ? readdirSync(root) : [];
}
