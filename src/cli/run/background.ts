// A broker that `waybill run` started is wanted until `waybill stop`, and any command starts it again if it has died.
// Every command loads this file, so it stays light.
import { existsSync, mkdirSync, readlinkSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { followDesktop } from "../../node/desktop.ts";
import { readJson, writeJson } from "../../node/files.ts";
import { stateFolder } from "../../node/state-folder.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { waybillFolder } from "../../wall/programs.ts";
import { runningBrokers } from "./running.ts";

interface WantedBroker {
  home: string;
  env: Record<string, string>;
}

/** How to reach a forge from this machine. No token or passphrase of the person's goes along. */
const KEPT_VARIABLES =
  /^(HOME|XDG_(STATE|CONFIG)_HOME|(https?|all|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|GIT_SSL_CAINFO)$/i;

export const backgroundFolder = () => join(stateFolder(), "background");

/** By the broker's name, which is all that an identity says of its home. */
const fileOf = (broker: string) => join(backgroundFolder(), `${encodeURIComponent(broker)}.json`);

const sshAgentLinkIn = (home: string) => join(home, "ssh-agent");

/** An SSH agent's socket changes at each login, and the broker outlives that. */
function followSshAgent(home: string): void {
  const [socket, link] = [process.env.SSH_AUTH_SOCK, sshAgentLinkIn(home)];
  if (!socket || !existsSync(socket) || (existsSync(link) && readlinkSync(link) === socket)) return;
  symlinkSync(socket, `${link}.${process.pid}`);
  renameSync(`${link}.${process.pid}`, link);
}

/** `searchPath` is where the broker finds git and ssh. */
export function wantBroker(broker: string, home: string, searchPath: string): void {
  const kept = Object.entries(process.env).filter(([name]) => KEPT_VARIABLES.test(name));
  const env = { ...Object.fromEntries(kept), PATH: searchPath, SSH_AUTH_SOCK: sshAgentLinkIn(home) };
  mkdirSync(dirname(fileOf(broker)), { recursive: true, mode: 0o700 });
  writeJson(fileOf(broker), { home, env }, { replace: true });
}

export const unwantBroker = (broker: string) => rmSync(fileOf(broker), { force: true });

/** Starts the broker if it is wanted and does not run. Gives whether it had to. */
export function wakeBroker(broker: string): boolean {
  if (!existsSync(fileOf(broker))) return false;
  const { home, env } = readJson(
    fileOf(broker),
    "the note of a background broker",
  ) as unknown as WantedBroker;
  // `service install` moves the home.
  if (!existsSync(join(home, "waybill.json"))) return false;
  followSshAgent(home);
  followDesktop(home);
  if (runningBrokers(home).length > 0) return false;
  const args = [join(waybillFolder(), "dist/bin/waybill.cjs"), "serve", "--home", home, "--detach"];
  const { spawnSync } = process.getBuiltinModule("node:child_process");
  const { status, stderr } = spawnSync(process.execPath, args, { cwd: "/", env, encoding: "utf8" });
  if (status === 0) return true;
  const cause = stderr?.replace(/^waybill: /, "").trim() || "its start was interrupted";
  throw new WaybillError("broker_unreachable", `cannot start the broker: ${cause}`);
}
