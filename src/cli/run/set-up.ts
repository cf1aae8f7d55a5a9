// Makes what a run lacks: the home, the remote, the grant. Each step looks at what is there, so any can be cut short.
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { signGrant } from "../../api/grant-terms.ts";
import { lfsAndSubmodules, MAY_REPLACE } from "../../api/push-powers.ts";
import { withMember } from "../../api/registry-edits.ts";
import type { Answer } from "../../api/views.ts";
import type { Home } from "../../broker/home/home.ts";
import { assertVacant } from "../../broker/home/init.ts";
import { changeRemotes } from "../../broker/home/remote-change.ts";
import { addRemote, pushFault } from "../../broker/home/remote-setup.ts";
import { probeRemote } from "../../broker/home/remotes.ts";
import type { RemoteSettings } from "../../broker/home/settings.ts";
import { Client } from "../../client/client.ts";
import { editRegistry, readRegistry } from "../../client/registry.ts";
import { builtinCrypto } from "../../node/crypto.ts";
import { readText } from "../../node/files.ts";
import { loginFile, newIdentity, readIdentity, saveLogin } from "../../node/identity.ts";
import { publicEntry, type StoredKey, unsealKey } from "../../node/key-file.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { parseRegistry } from "../../protocol/registry.ts";
import { DAY, formatTime } from "../../protocol/time.ts";
import type { CheckoutSurvey } from "../../wall/index.ts";
import { hasTerminal } from "../confirm.ts";
import { passphraseFor } from "../enrolment.ts";
import { type CredentialOptions, settleCredential } from "./credential.ts";
import { offerDesktop } from "./desktop.ts";
import { meetForge } from "./forge.ts";
import { oneAtATime } from "./lock.ts";
import { AGENT, makeHome, PERSON } from "./new-home.ts";
import { homeFlagFor, tell, WHAT_IS_NOT_STOPPED } from "./notices.ts";
import {
  brokersPath,
  hasHome,
  liveGrantOf,
  noteOrigin,
  type Ready,
  type RunReadiness,
  readyFrom,
  standingOf,
  urlOfOrigin,
} from "./standing.ts";
import { settleSubmodules } from "./submodules.ts";

const GRANT = { days: 30, uses: 1000 };

const ENDINGS = {
  expired: "has expired",
  used_up: "is used up",
  revoked: "was revoked",
  unsound: "no longer holds",
  live: "stands",
};

function assertTaken(answer: Answer): void {
  const [fault] = answer.decision === "REJECT" ? answer.reasons : [];
  if (fault) throw new WaybillError(fault.code, `the broker refuses the set-up: ${fault.message}`);
}

function assertSomebodyAgrees(url: string, { yes }: CredentialOptions): void {
  if (yes || hasTerminal()) return;
  const remedy = "run this in a terminal, or add --yes and set WAYBILL_PASSPHRASE";
  throw new WaybillError("confirmation_required", `${url} is not set up for this checkout yet; ${remedy}`);
}

/** As a home keeps a secret. OpenSSH takes a key only with Unix line ends. */
const tidied = (credential: string) => credential.trim().replaceAll("\r\n", "\n");

/** The repository's own name, with a number if the home has that one. */
function nameFor(url: string, home: Home): string {
  const stem = /([a-z0-9][\w.-]{0,40}?)(\.git)?\/*$/i.exec(url)?.[1] ?? "repository";
  const taken = Object.keys(home.settings.remotes).map((name) => name.toLowerCase());
  let name = stem;
  for (let number = 2; taken.includes(name.toLowerCase()); number++) name = `${stem}-${number}`;
  return name;
}

async function replaceCredential(
  home: Home,
  name: string,
  survey: CheckoutSurvey,
  options: CredentialOptions,
) {
  const remote = await settleCredential(name, survey, undefined, options);
  tell(...(await changeRemotes(home, [remote])));
  tell(`The broker has a new credential for ${remote.url}.`);
}

/** A token often expires with the grant. Only a person who is asked replaces it, since the next may be broader. */
async function checkCredential(home: Home, name: string, survey: CheckoutSurvey, options: CredentialOptions) {
  const kept = home.settings.remotes[name] as RemoteSettings;
  const fault = await pushFault(home, kept);
  if (fault === undefined) return;
  const cause = `the broker cannot push to ${kept.url}: ${fault}`;
  if (!kept.credential_file || options.yes || !hasTerminal())
    throw new WaybillError(
      "broker_credentials_missing",
      `${cause}. Give it another credential with --credential-file FILE`,
    );
  tell(cause);
  await replaceCredential(home, name, survey, options);
}

/** A script names the same file at every run, and nothing then changes. */
function bringsNewCredential(
  { home, remote = "" }: RunReadiness,
  { credentialFile }: CredentialOptions,
): boolean {
  const settings = home.settings.remotes[remote];
  if (!settings || credentialFile === undefined) return false;
  const given = tidied(readText(credentialFile, "the credential"));
  return ![settings.credential_file, settings.ssh_key_file].some(
    (file) => file && home.secret(file) === given,
  );
}

/** The registry's first agent. A home that has none gets one, which needs no identity file to work with no ticket. */
async function agentOf(person: Client): Promise<string> {
  const present = await readRegistry(person);
  const [known] = [...parseRegistry(present.document).agents].find(([, { isHuman }]) => !isHuman) ?? [];
  if (known) return known;
  const { url, broker } = person.identity;
  const { name, role, key, token } = newIdentity({
    name: AGENT,
    role: "agent",
    url,
    broker,
    passphrase: undefined,
  });
  const next = withMember(present.document, { name, role, maySend: false, key: publicEntry(key) });
  assertTaken(await editRegistry(person, present, next, [[name, builtinCrypto.sha256(token)]]));
  return name;
}

/** For every branch, since the home's policy narrows that by itself, and can be widened with no new grant. */
async function grantWork(
  { home, person, grants }: RunReadiness,
  remote: string,
  survey: CheckoutSurvey,
  { yes }: CredentialOptions,
): Promise<void> {
  const receiver = grants.find(({ state }) => state !== "unsound")?.receiver ?? (await agentOf(person));
  const { defaultBranch } = await probeRemote(home, home.settings.remotes[remote] as RemoteSettings);
  const submodules = survey.hasSubmodules
    ? await settleSubmodules(home, remote, (url) => nameFor(url, home), {
        yes,
        earlier: grants[0]?.submodules,
      })
    : [];
  const terms = {
    id: `g-${randomBytes(6).toString("hex")}`,
    ...{
      receiver,
      remote,
      branches: "**",
      base: defaultBranch ?? undefined,
      paths: ["**"],
      uses: GRANT.uses,
    },
    signed_at: formatTime(Date.now()),
    restored_at: (await person.call("whoami", {})).restored_at,
    expires_at: formatTime(Date.now() + GRANT.days * DAY),
    ...{ start: true, review: true, ticketless: true as const },
    ...{ ...MAY_REPLACE, tags: "**" },
    ...lfsAndSubmodules({}, submodules),
    // Also where no forge answers today, so that a token which is given later needs no new grant.
    pull_requests: true as const,
  };
  assertTaken(
    await person.call("grant", { grant: signGrant(person.identity.broker, terms, await person.signer()) }),
  );
}

/** Says what the passphrase is for, and gets it. */
async function confirm(standing: RunReadiness, url: string, options: CredentialOptions): Promise<void> {
  const { earlierOrigin, grants, person } = standing;
  if (earlierOrigin) tell(`This checkout's origin has changed, from ${earlierOrigin} to ${url}`);
  else if (grants[0]) tell(`The grant for ${url} ${ENDINGS[grants[0].state]}.`);
  else tell(`This repository is new to waybill run: ${url}`);
  if (earlierOrigin || !grants[0]) assertSomebodyAgrees(url, options);
  const term = liveGrantOf(standing) ? "from here" : `for ${GRANT.days} days`;
  tell(
    `Your passphrase lets agents fetch it, read its issues and pull requests, and stage changes to it ${term}. You review each one.`,
  );
  await person.signer();
}

async function begin(dir: string, survey: CheckoutSurvey, options: CredentialOptions): Promise<RunReadiness> {
  const url = urlOfOrigin(survey);
  assertVacant(dir);
  assertSomebodyAgrees(url, options);
  tell(
    `Setting up a broker for ${url}`,
    "It holds the credential, and you review each push and pull request.",
    `It knows you as ${PERSON}. You sign each approval with a passphrase, which you choose in a moment.`,
  );
  const remote = await settleCredential("origin", survey, undefined, options);
  const passphrase = await passphraseFor(PERSON, "operator");
  await makeHome(dir, remote, passphrase);
  const standing = await standingOf(dir, survey);
  const { identity, url: address } = standing.person;
  tell(`Made ${dir}, and started its broker at ${address}. It runs until: waybill stop${homeFlagFor(dir)}`);
  const unlock = async (key: StoredKey) => unsealKey(key, passphrase ?? "");
  return { ...standing, person: new Client(identity, { url: address, unlock }) };
}

async function fillIn(dir: string, survey: CheckoutSurvey, options: CredentialOptions): Promise<Ready> {
  const isFirst = !hasHome(dir);
  const standing = isFirst ? await begin(dir, survey, options) : await standingOf(dir, survey);
  const { home, person, grants } = standing;
  const url = urlOfOrigin(survey);
  const isReady = readyFrom(standing) !== undefined;
  // The passphrase comes first, so that no credential goes to an address that nobody has confirmed.
  if (!isFirst && !isReady) await confirm(standing, url, options);

  const name = standing.remote ?? nameFor(url, home);
  const kept = home.settings.remotes[name];
  if (!kept) await addRemote(home, await settleCredential(name, survey, home, options));
  else if (bringsNewCredential(standing, options)) await replaceCredential(home, name, survey, options);
  else if (!isFirst && !isReady) await checkCredential(home, name, survey, options);

  if (!liveGrantOf(standing)) {
    await meetForge(home, name, survey, options);
    await offerDesktop(standing);
    await grantWork(standing, name, survey, options);
  }
  if (!existsSync(loginFile("human"))) saveLogin({ ...readIdentity(standing.personFile), url: person.url });
  noteOrigin(dir, survey);
  const ready = readyFrom(await standingOf(dir, survey));
  if (!ready)
    throw new WaybillError("grant_ended", "the grant ended as soon as it was made; see waybill grant list");
  if (grants.length === 0) tell(...WHAT_IS_NOT_STOPPED);
  return ready;
}

/** Of two runs at once, the second finds what the first has made. */
export async function setUp(dir: string, survey: CheckoutSurvey, options: CredentialOptions): Promise<Ready> {
  const onWait = () => tell("Waiting for another waybill run, which is setting up.");
  const { PATH } = process.env;
  // The origin is tried with the broker's own code, which must find the broker's git and ssh and never the checkout's.
  process.env.PATH = brokersPath(survey);
  try {
    return await oneAtATime("set-up", dir, () => fillIn(dir, survey, options), onWait);
  } finally {
    process.env.PATH = PATH;
  }
}
