// `waybill run` as the person's own user: from a checkout to a command behind the wall, and what is said afterwards.
import { existsSync, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { closeRunToken, openRunToken } from "../../client/run-token.ts";
import { listSubmodules } from "../../client/submodules.ts";
import { loginFile, readIdentity } from "../../node/identity.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import {
  beginWall,
  type CheckoutSurvey,
  entriesOpening,
  findCheckout,
  probeWall,
  readAllowedHosts,
  runBehindWall,
  type SetAside,
  type Start,
  surveyCheckout,
  type WallOptions,
} from "../../wall/index.ts";
import { shellWord } from "../../wall/paths.ts";
import { findProgram } from "../../wall/programs.ts";
import { wakeBroker } from "./background.ts";
import type { CredentialOptions } from "./credential.ts";
import { describeBlocked, describeSetAside, describeStaged, homeFlagFor, tell } from "./notices.ts";
import { allowedHostsIn, wallSiteFor } from "./places.ts";
import { noteRunToken } from "./run-tokens.ts";
import { hasHome, noteOrigin, type Ready, readyFrom, standingOf, urlOfOrigin } from "./standing.ts";

export interface WallRunOptions extends CredentialOptions {
  home: string;
  dir?: string | undefined;
  env?: string[] | undefined;
  unattended?: boolean | undefined;
}

const BROKER_LOOK_MS = 1000;

const badOption = (message: string) => new WaybillError("bad_option", message);

function variablesNamed(names: readonly string[]): Record<string, string> {
  return Object.fromEntries(
    names.map((name) => {
      // The text is not quoted, since after a = comes a secret.
      if (!/^[A-Za-z_]\w*$/.test(name))
        throw badOption(
          "--env takes a variable's name alone, as in: NAME=value waybill run --env NAME COMMAND",
        );
      if (/^WAYBILL_(PASSPHRASE|IDENTITY)$/.test(name))
        throw badOption(`${name} is yours, and never goes inside the wall`);
      const value = process.env[name];
      if (value === undefined) throw badOption(`--env ${name}: that variable is not set`);
      return [name, value];
    }),
  );
}

/** The mistakes that can be named before any question is asked. Gives the top of the checkout. */
function checkStart([program = ""]: string[], cwd: string, home: string): string {
  if (!existsSync(cwd)) throw badOption(`there is no folder ${cwd}`);
  const checkout = findCheckout(cwd);
  if (!checkout)
    throw new WaybillError(
      "wall_refused",
      `${cwd} is in no git checkout; run this in a clone of your repository`,
    );
  const folders = (process.env.PATH ?? "").split(delimiter).map((folder) => resolve(cwd, folder));
  if (!program.includes("/") && program !== "waybill" && !findProgram(program, folders))
    throw badOption(`there is no program called ${program} on your PATH`);
  if (existsSync(home) && statSync(home).uid !== process.getuid?.())
    throw badOption(
      `${home} is another user's; name the agent's user with --user, or a home of your own with --home`,
    );
  return checkout;
}

function refuseOpenForge(home: string, origin: string): void {
  const [entry] = entriesOpening([origin], readAllowedHosts(allowedHostsIn(home)));
  if (entry === undefined) return;
  const remedy = `waybill allow --remove ${shellWord(entry)}${homeFlagFor(home)}`;
  throw new WaybillError(
    "wall_refused",
    `the allowed host ${entry} is this repository's forge; run: ${remedy}`,
  );
}

/** Every probe, where an ordinary start runs only the quick ones. */
async function proveWall(wall: WallOptions): Promise<void> {
  const findings = await probeWall(wall);
  const fault = findings.find(({ state }) => state !== "closed");
  if (fault)
    throw new WaybillError("wall_refused", `the wall does not hold here. ${fault.detail} ${fault.fix}`);
  tell(
    `The wall holds: ${findings.length} probes from inside it found no way through. To see them: waybill doctor`,
  );
}

/** The agent cannot start a broker that has died, so its run does. Gives the function that ends the watch. */
function keepAwake({ home }: Ready): () => void {
  const { broker } = home.settings;
  const watch = setInterval(() => {
    try {
      wakeBroker(broker);
    } catch {
      // The terminal is the agent's now. The next command says why the broker does not start.
      clearInterval(watch);
    }
  }, BROKER_LOOK_MS);
  return () => clearInterval(watch);
}

function approveFlags({ person, personFile }: Ready): string {
  const file = process.env.WAYBILL_IDENTITY || loginFile("human");
  const login = existsSync(file) ? readIdentity(file) : undefined;
  const usual = login?.broker === person.identity.broker ? login : undefined;
  const url = process.env.WAYBILL_URL || (usual ?? person.identity).url;
  return `${usual ? "" : ` --as ${shellWord(personFile)}`}${url === person.url ? "" : ` --url ${person.url}`}`;
}

/** The command's exit code stands, whatever has become of the broker. */
async function closeRun(ready: Ready, token: string, onClosed: () => void): Promise<void> {
  const { person, home } = ready;
  try {
    wakeBroker(home.settings.broker);
    const [, { operations }] = await Promise.all([
      closeRunToken(person, token).then(onClosed),
      person.call("queue", {}),
    ]);
    const urlIfElsewhere = (name: string) =>
      name === ready.remote ? undefined : home.settings.remotes[name]?.url;
    tell(...describeStaged(operations, approveFlags(ready), urlIfElsewhere));
  } catch (error) {
    tell(
      `Cannot say what is staged: ${messageOf(error)}`,
      "This run's token ends as soon as the broker runs.",
    );
  }
}

/** Sets up what is lacking, and gets this run's token. */
async function openRun(home: string, survey: CheckoutSurvey, options: WallRunOptions) {
  const found = hasHome(home) ? readyFrom(await standingOf(home, survey)) : undefined;
  const ready =
    found && !options.credentialFile
      ? found
      : await (await import("./set-up.ts")).setUp(home, survey, options);
  noteOrigin(home, survey);
  const opened = await openRunToken(ready.person, { grant: ready.grant.id });
  if ("reasons" in opened) {
    const [{ code = "grant_ended", message = "" } = {}] = opened.reasons;
    throw new WaybillError(code, `the broker refuses this run: ${message}`);
  }
  return { ...opened, ready, isNew: !found };
}

export async function runInCheckout(command: string[], options: WallRunOptions): Promise<void> {
  const [home, cwd] = [resolve(options.home), resolve(options.dir ?? ".")];
  const extraVariables = variablesNamed(options.env ?? []);
  const site = wallSiteFor(home, checkStart(command, cwd, home));
  const reported = new Set<string>();
  const report = (moved: SetAside[]) => {
    tell(...describeSetAside(moved.filter(({ movedTo }) => !reported.has(movedTo))));
    for (const { movedTo } of moved) reported.add(movedTo);
  };
  const survey = surveyCheckout(site, report);
  const origin = urlOfOrigin(survey);
  refuseOpenForge(home, origin);

  const early = beginWall(survey);
  const { ready, isNew, token, gitUrl } = await openRun(home, survey, options).catch(async (error) => {
    await early.takeDown();
    throw error;
  });
  const onClosed = noteRunToken(home, token);
  // An upstream that is down stops no work that does not need it.
  const submodules = await (survey.hasSubmodules || ready.grant.submodules
    ? listSubmodules(gitUrl, token)
    : Promise.resolve([])
  ).catch((error) => {
    tell(`This run cannot fetch submodules: ${messageOf(error)}`);
    return [];
  });
  const wall = {
    ...site,
    cwd,
    extraVariables,
    broker: { url: ready.person.url, gitUrl, token, originUrls: [origin], submodules },
  };
  const onStart = ({ setAside, signingIsOff }: Start) => {
    report(setAside);
    if (signingIsOff) tell("Commit signing is off inside the wall, since your key stays outside.");
  };
  const endWatch = keepAwake(ready);
  try {
    if (isNew) await proveWall(wall);
    const result = await runBehindWall({ ...wall, command, unattended: options.unattended, onStart }, early);
    report(result.setAside);
    tell(...describeBlocked(result.blockedHosts, home));
    if (result.endedBecause)
      tell(
        `The wall ended this run: ${result.endedBecause}. The agent's work is kept, and you can run it again.`,
      );
    process.exitCode = result.exitCode;
  } finally {
    endWatch();
    await early.takeDown();
    await closeRun(ready, token, onClosed);
  }
}
