// From the words of `waybill work` to a worker. Whatever can be found wrong is, before anything is claimed.
import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { git } from "../../client/git.ts";
import { argumentsFor, isAgentName, namesMode } from "../../integrations/worker/agents.ts";
import { withoutCredentials } from "../../integrations/worker/environment.ts";
import type { Worker, WorkerWall } from "../../integrations/worker/worker.ts";
import { requireAgent } from "../../mcp/local-tools.ts";
import { hideFromGit, WORK_FOLDER } from "../../mcp/workplace.ts";
import { builtinCrypto } from "../../node/crypto.ts";
import { causeOf } from "../../node/files.ts";
import { findIdentityFile, loginFile, readIdentity } from "../../node/identity.ts";
import { stateFolder } from "../../node/state-folder.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable, printableLines } from "../../protocol/printable.ts";
import { HOUR, MINUTE, SECOND } from "../../protocol/time.ts";
import { isWithin, realOf } from "../../wall/paths.ts";
import { profileFor } from "../../wall/profiles.ts";
import { findProgram, findPrograms, missingPrograms } from "../../wall/programs.ts";
import { type ConnectionOptions, connect } from "../connect.ts";
import { entriesOf } from "../doctor/probes.ts";
import { backgroundFolder } from "../run/background.ts";
import { homeFlagFor } from "../run/notices.ts";
import { allowedHostsIn } from "../run/places.ts";
import { brokerOf, findExposed } from "./exposed.ts";

export interface WorkOptions extends ConnectionOptions {
  home: string;
  once?: boolean;
  dir?: string;
  env?: string[];
  read?: string[];
  wall: boolean;
  parallel: number;
  runs: number;
  timeout?: number;
  lookEvery?: number;
}

/** The longest that a timer can wait. */
const LONGEST_MS = 2 ** 31 - 1;
const AGENTS_TIMEOUT_MS = 2 * HOUR;
const GIT_TIMEOUT_MS = { usual: 10 * MINUTE, least: 10 * SECOND };
const CLAIM_TOKENS = ["held", "asking"];

const badOption = (message: string) => new WaybillError("bad_option", message);

/** The one that was named or is logged in, else the home's only agent. `--home` counts for more than a login. */
function agentsIdentity({ as, home }: WorkOptions, namesHome: boolean): string {
  const hasLogin = !namesHome && existsSync(loginFile("agent"));
  if (as !== undefined || process.env.WAYBILL_IDENTITY || hasLogin) return findIdentityFile(as, ["agent"]);
  const agents = entriesOf(join(home, "identities")).filter(
    (file) => file.endsWith(".json") && readIdentity(file).role === "agent",
  );
  if (agents.length > 1)
    throw badOption(`${home} has several agents; choose one with --as: ${agents.join(", ")}`);
  if (agents[0] !== undefined) return agents[0];
  const remedy = "make a broker with waybill run true in a clone of your repository, or pass --as FILE";
  throw new WaybillError("identity_required", `${home} has no agent's identity; ${remedy}`);
}

/** The command runs in each claim's folder, and its path was written for this one. */
function programOf(word: string): string {
  const searched = (process.env.PATH ?? "").split(delimiter).map((folder) => resolve(folder));
  const program = word.includes("/") ? resolve(word) : word;
  if (word.includes("/") ? findProgram(basename(program), [dirname(program)]) : findProgram(word, searched))
    return program;
  const cause = word.includes("/") ? "there is no such program" : "it is not on your PATH";
  throw new WaybillError("command_failed", `cannot run ${word}: ${cause}`);
}

/** The wall would leave these out with no word. */
function readable(given: string, folder: string): string {
  if (!existsSync(given)) throw badOption(`--read: there is no ${given}`);
  if ([homedir(), join(folder, WORK_FOLDER)].some((inner) => isWithin(realOf(inner), realOf(given))))
    throw badOption(`--read: ${given} holds your home folder or the clones; name the files or folders in it`);
  return resolve(given);
}

function makeFolder(dir: string): string {
  try {
    mkdirSync(join(dir, WORK_FOLDER), { recursive: true, mode: 0o700 });
    hideFromGit(join(dir, WORK_FOLDER, "claim"));
    return realOf(dir);
  } catch (cause) {
    throw badOption(`cannot work in ${dir}: ${causeOf(cause)}`);
  }
}

/** The way on where there can be no wall is not the same as for `waybill run`. */
function explained(error: unknown, cause: string | undefined): unknown {
  if (!(error instanceof WaybillError) || error.code !== "wall_unavailable") return error;
  const why = cause === undefined ? "" : ` It is needed because the command could read ${cause}.`;
  return new WaybillError(error.code, `${error.message}.${why} As a user of the agent's own, add --no-wall`);
}

/** A person is about to leave, so a wall that cannot be raised is found now and not with the first handoff. */
export async function proveWall({ wall, folder, client }: Worker): Promise<void> {
  if (!wall) return;
  const { probeWall } = await import("../../wall/index.ts");
  const scratch = mkdtempSync(join(folder, WORK_FOLDER, ".probe-"));
  try {
    await git(scratch, ["init", "--quiet", "--template=", "empty"]);
    const findings = await probeWall({
      ...wall,
      checkout: join(scratch, "empty"),
      stateDir: join(scratch, "state"),
      broker: { url: client.url, gitUrl: client.url, token: "none", originUrls: [] },
    });
    const open = findings.find(({ state }) => state === "open");
    if (open)
      throw new WaybillError("wall_refused", `the wall does not hold here. ${open.detail} ${open.fix}`);
  } catch (error) {
    throw explained(error, undefined);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

export function workerFor(
  [word, ...args]: Worker["command"],
  options: WorkOptions,
  namesHome: boolean,
  signal: AbortSignal,
): Worker {
  if (options.once && options.parallel > 1)
    throw badOption("--once takes one handoff, so it does not go with --parallel");
  const identityFile = resolve(agentsIdentity(options, namesHome));
  const client = requireAgent(connect({ ...options, as: identityFile }, "agent"));
  const { broker, name } = client.identity;
  const program = programOf(word);
  const base = basename(program);
  const known = isAgentName(base) ? base : undefined;
  const isNamed = known !== undefined && !namesMode(known, args);

  const { homes, identities } = findExposed(options.home, identityFile, broker);
  const [exposed] = [...homes, ...identities];
  const canWall = process.platform === "linux" && !missingPrograms();
  const isWalled =
    options.wall && (isNamed || exposed !== undefined || options.parallel > 1 || (known && canWall));
  const home = homes.find((dir) => brokerOf(dir) === broker) ?? resolve(options.home);
  let wall: WorkerWall | undefined;
  if (isWalled) {
    if (!existsSync(homedir()))
      throw badOption(`the wall needs a home folder, and there is none at ${homedir()}`);
    try {
      findPrograms([]);
    } catch (error) {
      throw explained(error, exposed);
    }
    const own = [identityFile, backgroundFolder(), ...CLAIM_TOKENS.map((each) => join(stateFolder(), each))];
    // What lies in a hidden folder is hidden with it.
    const others = [...identities, ...own].filter(
      (path) => !homes.some((dir) => realOf(path).startsWith(`${dir}/`)),
    );
    wall = {
      hidden: [...homes, ...others],
      allowedHostsFile: allowedHostsIn(home),
      allowFlags: homeFlagFor(home),
    };
  }

  // A command that was written out and has no wall is run as it stands: no flag takes its own prompts away.
  const agent = isNamed || wall ? known : undefined;
  const profile = profileFor(program);
  const passed = options.env ?? [];
  if (passed.includes("WAYBILL_PASSPHRASE"))
    throw badOption("WAYBILL_PASSPHRASE is yours, and never goes to an agent");
  const ofAgent = agent ? Object.keys(process.env).filter((each) => profile.variables.test(each)) : [];
  const env = withoutCredentials(process.env, [...passed, ...ofAgent]);
  const goesInside = ([each]: [string, string]) =>
    passed.includes(each) || each === "WAYBILL_PRIVATE_NETWORK";
  const hasOwnFolder = isNamed && options.dir === undefined;
  // A plain name, since opencode cannot start in a folder that has a % in its path.
  const ownFolder = join(stateFolder(), "work", builtinCrypto.sha256(`${name}@${broker}`).slice(0, 12));
  const folder = makeFolder(hasOwnFolder ? ownFolder : resolve(options.dir ?? "."));
  const shown = (options.read ?? []).map((path) => readable(path, folder));
  const givenMs = options.timeout ? Math.min(options.timeout * SECOND, LONGEST_MS) : undefined;
  const log = (line: string) => void process.stderr.write(`waybill: ${printableLines(line)}\n`);
  if (!wall && exposed !== undefined) log(`there is no wall, so the command can read ${exposed}`);
  return {
    client,
    identityFile,
    wall,
    agent,
    command: [program, ...(agent ? argumentsFor(agent, args, profile.unattended) : args)],
    env: wall ? Object.fromEntries(Object.entries(env).filter(goesInside)) : env,
    folder,
    shown: [...[program, ...args].filter((each) => isAbsolute(each)), ...shown],
    tidies: hasOwnFolder,
    parallel: options.parallel,
    maxRuns: options.runs,
    lookEveryMs: Math.min((options.lookEvery || 30) * SECOND, LONGEST_MS),
    timeoutMs: options.timeout === undefined && isNamed ? AGENTS_TIMEOUT_MS : givenMs,
    gitTimeoutMs: Math.max(givenMs ?? GIT_TIMEOUT_MS.usual, GIT_TIMEOUT_MS.least),
    signal,
    log,
    echo: (key, line) =>
      void process.stderr.write(`${printable(key)} | ${printableLines(line).replaceAll("\n", " ")}\n`),
  };
}
