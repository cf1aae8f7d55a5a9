import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { userInfo } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { lacks } from "../e2e/setup/support.ts";
import { commitFiles, git, tempFolder } from "./git.ts";

const GITEA = join(process.env.WAYBILL_GITEA ?? "", "gitea/bin/gitea");

export const lacksGitea = lacks(
  "Gitea: set WAYBILL_GITEA to what scripts/install-gitea.sh prints",
  existsSync(GITEA),
);

const settings = (dir, port) => `RUN_USER = ${userInfo().username}
WORK_PATH = ${dir}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
PATH = ${dir}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`;

/** A real Gitea on loopback with one user. It serves many tests, so the caller ends it with `stop`. */
export async function startGitea() {
  const dir = tempFolder();
  const spare = createServer().listen(0, "127.0.0.1");
  await once(spare, "listening");
  const { port } = spare.address();
  await once(spare.close(), "close");
  const url = `http://127.0.0.1:${port}`;
  const config = ["--config", join(dir, "app.ini")];
  writeFileSync(config[1], settings(dir, port));
  const options = {
    cwd: dir,
    env: {
      PATH: process.env.PATH,
      HOME: dir,
      USER: userInfo().username,
      GITEA_I_AM_BEING_UNSAFE_RUNNING_AS_ROOT: "true",
    },
  };
  const run = async (words) =>
    (await promisify(execFile)(GITEA, [...config, ...words.split(" ")], options)).stdout;
  const user = "owner";
  await run("migrate");
  await run(
    `admin user create --username ${user} --email owner@example.com --random-password --must-change-password=false`,
  );
  const newToken = async (scopes) =>
    (
      await run(
        `admin user generate-access-token --username ${user} --token-name ${scopes} --scopes ${scopes} --raw`,
      )
    )
      .trim()
      .split("\n")
      .at(-1);
  const token = await newToken("all");

  const server = spawn(GITEA, [...config, "web"], { ...options, stdio: "ignore" });
  const exited = once(server, "exit");
  while (!(await fetch(`${url}/api/healthz`).catch(() => undefined))?.ok) {
    if (server.exitCode !== null) throw new Error(`Gitea ended with code ${server.exitCode}`);
    await sleep(50);
  }

  /** A call of /api/v1 as the user. Gives undefined for what is not there, and throws for any other failure. */
  async function api(method, path, body = undefined) {
    const headers = { authorization: `token ${token}`, "content-type": "application/json" };
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    const answer = await response.text();
    if (response.status === 404) return undefined;
    if (!response.ok) throw new Error(`${method} ${path} gave ${response.status}: ${answer}`);
    return answer ? JSON.parse(answer) : null;
  }

  return {
    url,
    user,
    token,
    newToken,
    /** Another account, and its token. */
    async addUser(name) {
      const made = `--username ${name} --email ${name}@example.com --random-password --must-change-password=false`;
      return (await run(`admin user create ${made} --access-token`)).match(/\b[0-9a-f]{40}\b/)[0];
    },
    api,
    /** A private repository with these files on `main`, and `work`, a copy of it whose origin has no credential. */
    async makeRepository(name, files) {
      await api("POST", "/user/repos", { name, private: true, default_branch: "main" });
      const cloneUrl = `${url}/${user}/${name}.git`;
      const work = tempFolder();
      const withToken = (...args) =>
        git(work, "-c", `http.extraHeader=Authorization: token ${token}`, ...args);
      await git(work, "init", "--quiet", "--initial-branch", "main");
      await git(work, "remote", "add", "origin", cloneUrl);
      await commitFiles(work, files, "Start the project");
      await withToken("push", "--quiet", "--set-upstream", "origin", "main");
      // Gitea takes a first push in by a queue, and has no pull requests until then.
      while ((await api("GET", `/repos/owner/${name}`)).empty) await sleep(50);
      const tip = async (branch) =>
        (await withToken("ls-remote", "origin", `refs/heads/${branch}`)).split("\t")[0] || undefined;
      return { url: cloneUrl, work, tip };
    },
    async stop() {
      server.kill("SIGKILL");
      await exited;
    },
  };
}
