// Looks at the machine before anything is changed, and refuses what a later step would regret.
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { Home } from "../../broker/home/home.ts";
import { DEFAULT_PORT } from "../../broker/home/settings.ts";
import { readIdentity } from "../../node/identity.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { freeMacIds } from "./accounts.ts";
import { MARK, SYSTEM_PATH, sudoersRule } from "./files.ts";
import { findAccount } from "./find-account.ts";
import { isWithin, type Layout } from "./layout.ts";
import { assertNodeCanServe, isPersonal } from "./own-node.ts";
import type { Survey } from "./plan.ts";
import { packageRoot } from "./program.ts";
import { assertSudoAccepts } from "./sudo-rule.ts";

export interface Wishes {
  home: string;
  /** False for no agent's user. By default, the home's one agent. */
  agent?: string | false;
  person?: string;
  start: boolean;
}

const refusal = (message: string) => new WaybillError("bad_option", message);

export const hasServiceManager = ({ platform }: Layout) =>
  platform === "darwin" || existsSync("/run/systemd/system");

/** The files of an earlier installation. Anything else in their place stops the command. */
export function installedFiles({ unitFile, sudoersFile, programDir, launcher }: Layout): string[] {
  const present = [unitFile, sudoersFile, programDir].filter((path) => existsSync(path));
  for (const path of present) {
    const marked = path === programDir ? launcher : path;
    // Only root reads sudo's rules, and root looks again before anything is changed.
    if (path === sudoersFile && process.getuid?.() !== 0) continue;
    if (!existsSync(marked) || !readFileSync(marked, "utf8").includes(MARK))
      throw refusal(`${path} exists, and was not made by waybill service install; it is left as it is`);
  }
  return present;
}

function homeToMove(named: string, { home, programDir }: Layout): string | undefined {
  if (existsSync(home) && (!existsSync(named) || realpathSync(named) === realpathSync(home)))
    return undefined;
  const source = realpathSync(new Home(named).dir);
  if (existsSync(home))
    throw refusal(`${home} exists, and is never overwritten; name it with --home, or choose another --name`);
  if (isWithin(home, source) || isWithin(source, programDir))
    throw refusal(`${source} cannot be moved to ${home}; choose other folders`);
  return source;
}

function chooseAgent(home: Home, named: string | undefined): string | undefined {
  const folder = home.path("identities");
  const agents = (existsSync(folder) ? readdirSync(folder) : [])
    .filter((file) => file.endsWith(".json") && readIdentity(join(folder, file)).role === "agent")
    .map((file) => file.slice(0, -".json".length));
  if (named === undefined ? agents.length < 2 : agents.includes(named)) return named ?? agents[0];
  throw refusal(
    `--agent takes an agent whose identity is in ${folder}: ${agents.join(", ") || "there is none"}`,
  );
}

function personUid(name: string | undefined): number {
  const uid =
    name === undefined ? Number(process.env.SUDO_UID ?? process.getuid?.()) : findAccount(name)?.uid;
  if (uid === undefined || !Number.isInteger(uid)) throw refusal(`there is no user ${name}`);
  return uid;
}

export function surveyMachine(layout: Layout, wishes: Wishes): Survey & { home: Home } {
  const moveFrom = homeToMove(wishes.home, layout);
  if (!moveFrom && ![0, statSync(layout.home).uid].includes(process.getuid?.() ?? 0))
    throw new WaybillError("root_required", `only root can read ${layout.home}; run this with sudo`);
  const home = new Home(moveFrom ?? layout.home);
  home.assertSafe();
  const isUpgrade = installedFiles(layout).includes(layout.unitFile);
  const person = personUid(wishes.person);
  const existingUsers = [layout.brokerUser, layout.agentUser].filter((name) => {
    const uid = findAccount(name)?.uid;
    if (uid === 0 || uid === person) throw refusal(`the user ${name} is root or you; choose another --name`);
    return uid !== undefined;
  });
  const identity = wishes.agent === false ? undefined : chooseAgent(home, wishes.agent);
  return {
    layout,
    home,
    moveFrom,
    existingUsers,
    isUpgrade,
    packageRoot: packageRoot(),
    node: {
      path: process.execPath,
      isPersonal: isPersonal(process.execPath) || isWithin(process.execPath, layout.programDir),
    },
    freeMacIds: layout.platform === "darwin" ? freeMacIds() : [],
    agent: identity === undefined ? undefined : { identity, personUid: person },
    start: wishes.start,
  };
}

export function addressOf({ settings }: Home) {
  return { host: settings.host ?? "127.0.0.1", port: settings.port ?? DEFAULT_PORT };
}

export function isListening(address: { host: string; port: number }): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ ...address, timeout: 1000 });
    const answer = (isOpen: boolean) => () => {
      socket.destroy();
      resolve(isOpen);
    };
    socket.on("connect", answer(true)).on("error", answer(false)).on("timeout", answer(false));
  });
}

export async function assertReady({ layout, home, moveFrom, agent, start }: Survey & { home: Home }) {
  if (start && !hasServiceManager(layout))
    throw refusal("systemd is not running here; add --no-start, and start the broker in your own way");
  if (agent && !SYSTEM_PATH.split(":").some((folder) => existsSync(join(folder, "visudo"))))
    throw refusal("the agent's user is started through sudo, which is not installed");
  if (agent) assertSudoAccepts(sudoersRule(layout, agent.personUid));
  assertNodeCanServe();
  const address = addressOf(home);
  if (moveFrom && (await isListening(address)))
    throw refusal(`something listens on port ${address.port}; stop the broker before its home is moved`);
}
