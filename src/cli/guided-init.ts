import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { confirm, intro, log, password, select, text } from "@clack/prompts";
import { type FoundedHome, tryRemote } from "../broker/home/init.ts";
import type { NewRemote } from "../broker/home/remote-setup.ts";
import { transportOf } from "../connectors/git/upstream/push-access.ts";
import { readText } from "../node/files.ts";
import { loginFile, readIdentity, saveLogin } from "../node/identity.ts";
import { unsealKey } from "../node/key-file.ts";
import { messageOf } from "../protocol/errors.ts";
import { printable } from "../protocol/printable.ts";
import { nameSchema } from "../protocol/scalars.ts";
import { DAY, formatTime } from "../protocol/time.ts";
import { answered } from "./confirm.ts";
import { type RemoteOptions, readRemotes } from "./remote-options.ts";

export interface Party {
  remotes: NewRemote[];
  agents: string[];
  humans: string[];
}

const output = process.stderr;

const FIRST_GRANT = { branches: "agent/**", days: 30, uses: 200 };

/** No shell has seen what is typed at a prompt. */
const expanded = (typed: string) => typed.trim().replace(/^~(?=\/)/, homedir);

async function askName(message: string, usual: string, taken: string[]): Promise<string> {
  const validate = (typed: string | undefined) => {
    const name = typed || usual;
    if (taken.some((other) => other.toLowerCase() === name.toLowerCase())) return "That name is taken.";
    return nameSchema.safeParse(name).success ? undefined : "Use letters, digits and _ . @ -";
  };
  return answered(await text({ message, placeholder: usual, defaultValue: usual, validate, output }));
}

async function askUrl(): Promise<string> {
  const validate = (typed: string | undefined) =>
    typed?.trim() ? undefined : "The broker needs somewhere to push.";
  return expanded(answered(await text({ message: "The repository's URL or path", validate, output })));
}

async function askFile(message: string, usual = ""): Promise<string> {
  const read = (typed: string | undefined) => readText(expanded(typed || usual), "the file");
  const validate = (typed: string | undefined) => {
    try {
      return void read(typed);
    } catch (error) {
      return printable(messageOf(error));
    }
  };
  return read(answered(await text({ message, placeholder: usual, validate, output })));
}

async function withSecrets(remote: NewRemote): Promise<NewRemote> {
  const { url, githubApp, credential, knownHosts } = remote;
  if (transportOf(url) === "ssh") {
    return {
      ...remote,
      credential: credential ?? (await askFile("The file of a deploy key that can push there")),
      knownHosts: knownHosts ?? (await askFile("The file that lists the host's key", "~/.ssh/known_hosts")),
    };
  }
  if (transportOf(url) !== "http" || credential !== undefined) return remote;
  if (githubApp) return { ...remote, credential: await askFile("The file of the GitHub App's private key") };
  const message = `A token that can push to ${URL.parse(url)?.host ?? "it"} (empty for none)`;
  return { ...remote, credential: answered(await password({ message, output })) || undefined };
}

/** Asks until the remote would take a push, or the person keeps it as it is. */
async function settle(given: NewRemote, options: RemoteOptions): Promise<NewRemote> {
  const remote = await withSecrets(given);
  log.step(`Trying ${printable(remote.name)}`, { output });
  const { fault, canKeep } = await tryRemote(remote);
  if (fault === undefined) {
    log.success("The broker can push there.", { output });
    return remote;
  }
  log.error(printable(fault), { output });
  const takesCredential = ["http", "ssh"].includes(transportOf(remote.url));
  const choices = [
    ...(takesCredential ? [{ value: "credential", label: "Give another credential" }] : []),
    { value: "url", label: "Give another address" },
    ...(canKeep ? [{ value: "keep", label: "Keep these, and mend it later" }] : []),
  ];
  const choice = answered(await select({ message: "What now?", options: choices, output }));
  if (choice === "keep") return remote;
  if (choice === "credential") return settle({ ...given, credential: undefined }, options);
  // A credential is never carried to an address that it was not given for.
  const [moved = given] = readRemotes([{ name: given.name, url: await askUrl() }], {
    ...options,
    credentialFile: [],
  });
  return settle(moved, options);
}

/** Asks for whatever the command line left out. */
export async function askForTheRest(given: Party, options: RemoteOptions): Promise<Party> {
  intro("Set up a Waybill broker", { output });
  const named =
    given.remotes.length > 0
      ? given.remotes
      : readRemotes([{ name: "origin", url: await askUrl() }], options);
  const remotes: NewRemote[] = [];
  for (const remote of named) remotes.push(await settle(remote, options));
  const humans =
    given.humans.length > 0
      ? given.humans
      : [await askName("Your name, as the one who sends and approves", "owner", given.agents)];
  const agents =
    given.agents.length > 0 ? given.agents : [await askName("Your agent's name", "builder", humans)];
  return { remotes, humans, agents };
}

const agrees = async (message: string) => (await confirm({ message: printable(message), output })) === true;

/** A login that is there already may be the only copy of its key, so it is never replaced. */
export async function offerLogin({ identities: [operator] }: FoundedHome): Promise<boolean> {
  if (!operator || existsSync(loginFile("human"))) return false;
  const isWanted = await agrees(`Log in here as ${operator.name}?`);
  if (isWanted) saveLogin(readIdentity(operator.file));
  return isWanted;
}

/** The home is made by now, so a grant that fails is only a warning. */
export async function offerGrant({ home, identities }: FoundedHome, passphrase = ""): Promise<boolean> {
  const [operator] = identities;
  const receiver = identities.find(({ role }) => role === "agent")?.name;
  const [remote] = Object.keys(home.settings.remotes);
  if (!operator || !receiver || !remote) return false;
  const { days, uses, branches } = FIRST_GRANT;
  const reach = `${remote}:${branches}, for ${days} days and ${uses} pushes`;
  if (!(await agrees(`Let ${receiver} start work of its own on ${reach}? You still review each push.`)))
    return false;

  const { grantInHome } = await import("../broker/home/first-grant.ts");
  const person = readIdentity(operator.file);
  const expires_at = formatTime(Date.now() + days * DAY);
  const terms = { receiver, remote, branches, paths: ["**"], uses, expires_at, start: true, review: true };
  const fault = await grantInHome(home, person, unsealKey(person.key, passphrase), terms).then(
    (answer) =>
      answer.decision === "REJECT" ? answer.reasons.map(({ message }) => message).join("; ") : undefined,
    messageOf,
  );
  if (fault !== undefined)
    log.warn(printable(`No grant was made: ${fault}. See waybill grant --help.`), { output });
  return fault === undefined;
}
