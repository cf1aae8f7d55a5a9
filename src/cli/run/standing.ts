// What a home has for a checkout already. When it has everything, `waybill run` asks nothing and takes no lock.
import { existsSync, mkdirSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { GIT_PUSH } from "../../api/effect-types.ts";
import { type GrantView, typeGranted } from "../../api/effects.ts";
import { Home, SETTINGS_FILE } from "../../broker/home/home.ts";
import type { Client } from "../../client/client.ts";
import { writeDurably } from "../../node/files.ts";
import { readIdentity } from "../../node/identity.ts";
import { isLoopback } from "../../node/loopback.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { CheckoutSurvey } from "../../wall/index.ts";
import { textIfAny } from "../../wall/paths.ts";
import { connect } from "../connect.ts";
import { SYSTEM_PATH } from "../service/files.ts";
import { wakeBroker, wantBroker } from "./background.ts";
import { identityFilesFor, originNoteIn } from "./places.ts";
import { runningBrokers } from "./running.ts";

export interface RunReadiness {
  home: Home;
  person: Client;
  personFile: string;
  /** The home's name for the checkout's origin, if it has one. */
  remote: string | undefined;
  /** That remote's grants for work with no ticket, the newest first. */
  grants: GrantView[];
  /** The origin that the checkout had when it was last confirmed, if that is another one. */
  earlierOrigin: string | undefined;
}

export type Ready = RunReadiness & { grant: GrantView };

/** With no user or password, as a home keeps it. */
export function urlOfOrigin({ originUrl }: CheckoutSurvey): string {
  const url = /^https?:/i.test(originUrl) ? URL.parse(originUrl) : null;
  return url ? Object.assign(url, { username: "", password: "" }).href : originUrl;
}

/** Hosts serve a repository under each of these spellings. */
const repositoryAt = (url: string) => (url.startsWith("/") ? url : url.replace(/(\.git)?\/*$/, ""));

export const hasHome = (dir: string) => existsSync(join(dir, SETTINGS_FILE));

export function findPerson(home: Home): string {
  const people = identityFilesFor(home.dir)
    .map((file) => ({ file, ...readIdentity(file) }))
    .filter(({ broker, role }) => broker === home.settings.broker && role !== "agent");
  const person =
    people.find(({ file }) => !file.startsWith(`${home.dir}/`)) ??
    people.find(({ role }) => role === "operator") ??
    people[0];
  if (person) return person.file;
  throw new WaybillError(
    "identity_required",
    `no person of the broker in ${home.dir} is logged in here; run waybill login FILE`,
  );
}

/** Not the person's whole PATH, on which may be a checkout that a later agent can write. */
export const brokersPath = ({ programs }: CheckoutSurvey) =>
  [dirname(programs.git), dirname(process.execPath), SYSTEM_PATH].join(delimiter);

/** Starts the broker unless it runs, and reaches it as the person. */
function reach(home: Home, survey: CheckoutSurvey) {
  const personFile = findPerson(home);
  const { broker } = home.settings;
  if (runningBrokers(home.dir).length === 0) wantBroker(broker, home.dir, brokersPath(survey));
  wakeBroker(broker);
  const local = runningBrokers(home.dir)
    .map(({ url }) => new URL(url))
    .find(({ protocol, hostname }) => protocol === "http:" && isLoopback(hostname));
  return {
    personFile,
    person: connect({ as: personFile, url: local?.origin ?? readIdentity(personFile).url }),
  };
}

export async function standingOf(dir: string, survey: CheckoutSurvey): Promise<RunReadiness> {
  const home = new Home(dir);
  const { person, personFile } = reach(home, survey);
  const isOrigin = (url: string) => repositoryAt(url) === repositoryAt(urlOfOrigin(survey));
  const [remote] = Object.entries(home.settings.remotes).find(([, { url }]) => isOrigin(url)) ?? [];
  const grants = (await person.call("grants", {})).grants
    .filter((grant) => grant.ticketless && typeGranted(grant) === GIT_PUSH && grant.remote === remote)
    .sort((a, b) => (b.signed_at ?? "").localeCompare(a.signed_at ?? ""));
  const noted = textIfAny(originNoteIn(dir, survey.common));
  return {
    home,
    person,
    personFile,
    remote,
    grants,
    earlierOrigin: noted && !isOrigin(noted) ? noted : undefined,
  };
}

export const liveGrantOf = ({ grants }: RunReadiness) => grants.find(({ state }) => state === "live");

export function readyFrom(standing: RunReadiness): Ready | undefined {
  const grant = liveGrantOf(standing);
  return grant && standing.earlierOrigin === undefined ? { ...standing, grant } : undefined;
}

/** Remembers the checkout's origin, so that a change is noticed even if it is to another repository of the home. */
export function noteOrigin(dir: string, survey: CheckoutSurvey): void {
  const [file, url] = [originNoteIn(dir, survey.common), urlOfOrigin(survey)];
  if (textIfAny(file) === url) return;
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeDurably(file, url, { replace: true });
}
