// Finds out how the broker is to log in at a checkout's origin. A credential is only ever tried at the host it is for.
import { spawnSync } from "node:child_process";
import { delimiter } from "node:path";
import type { Home } from "../../broker/home/home.ts";
import { tryRemote } from "../../broker/home/init.ts";
import { isToken, type NewRemote } from "../../broker/home/remote-setup.ts";
import { transportOf } from "../../connectors/git/upstream/push-access.ts";
import { loginIn } from "../../connectors/outbound/request.ts";
import { readText } from "../../node/files.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import type { CheckoutSurvey } from "../../wall/index.ts";
import { findProgram } from "../../wall/programs.ts";
import { answered, hasTerminal } from "../confirm.ts";
import { tell } from "./notices.ts";
import { urlOfOrigin } from "./standing.ts";

export interface CredentialOptions {
  yes?: boolean | undefined;
  credentialFile?: string | undefined;
}

interface FoundCredential {
  /** Ends the words "the credential that". */
  source: string;
  credential: string;
}

const PATIENCE_MS = 30_000;
const NARROWER = "A token for this one repository is better, since the broker keeps a copy.";

/** That of an ssh origin has no port, since its pages are not at ssh's. */
const hostOf = (url: string) =>
  transportOf(url) === "ssh"
    ? /^(?:ssh:\/\/)?[^@/]+@(?:ssh\.(?=github\.com\b))?([\w.-]+)[:/]/i.exec(url)?.[1]
    : URL.parse(url)?.host;

/** Outside the checkout, so that none of its settings or programs has a say, and with no way to prompt. */
function ask(
  { programs: { searchPath }, originUrl }: CheckoutSurvey,
  name: string,
  args: string[],
  input = "",
): string {
  const program = findProgram(name, searchPath);
  if (!program) return "";
  // `gh`, which may be git's helper too, gives the token in a variable to hosts that it was not meant for.
  const isGhHost = hostOf(originUrl) === (process.env.GH_HOST || "github.com");
  const isLeftOut = (name: string) =>
    /^GIT_(DIR|WORK_TREE)$/.test(name) || (!isGhHost && /^(GH|GITHUB)_(ENTERPRISE_)?TOKEN$/.test(name));
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !isLeftOut(name)));
  const silent = { GIT_TERMINAL_PROMPT: "0", GIT_ASKPASS: "", SSH_ASKPASS: "", GCM_INTERACTIVE: "never" };
  const env = { ...inherited, ...silent, PATH: searchPath.join(delimiter) };
  const { status, stdout } = spawnSync(program, args, {
    cwd: "/",
    env,
    input,
    encoding: "utf8",
    timeout: PATIENCE_MS,
  });
  return status === 0 ? stdout.trim() : "";
}

/** The credentials that the person has for this host already, the likeliest to be narrow first. */
function offersFor(
  survey: CheckoutSurvey,
  home: Home | undefined,
  url = new URL(survey.originUrl),
): FoundCredential[] {
  const filled = ask(survey, "git", ["credential", "fill"], `url=${url.href}\n\n`);
  const [user, password] = ["username", "password"].map(
    (key) => new RegExp(`^${key}=(.*)$`, "m").exec(filled)?.[1],
  );
  const offers = [
    ...Object.values(home?.settings.remotes ?? {}).flatMap(({ url: other, credential_file: file }) =>
      file && URL.parse(other)?.origin === url.origin
        ? [{ source: `the broker has for ${other}`, credential: home?.secret(file) }]
        : [],
    ),
    { source: "git has", credential: password ? `${user}:${password}` : loginIn(url)[0] },
    {
      source: "gh has",
      // What it has is for https, and is not sent in the clear.
      credential:
        url.protocol === "https:" ? ask(survey, "gh", ["auth", "token", "--hostname", url.host]) : "",
    },
  ];
  return offers.filter(
    (offer, index): offer is FoundCredential =>
      Boolean(offer.credential) &&
      offers.findIndex((other) => other.credential === offer.credential) === index,
  );
}

async function askForToken(host: string, offer: FoundCredential | undefined): Promise<string> {
  const { password } = await import("@clack/prompts");
  const message = offer
    ? `Paste a token for ${host}, or press Enter to use the credential that ${offer.source}. ${NARROWER}`
    : `Paste a token that can push to ${host}. One for this repository alone is best.`;
  const validate = (typed: string | undefined) =>
    offer || typed?.trim() ? undefined : "The broker needs one to push.";
  return (
    answered(await password({ message: printable(message), validate, output: process.stderr }))?.trim() ?? ""
  );
}

/** A token for the pull requests of an ssh origin, if the person has or gives one. */
export async function tokenBesideSsh(
  survey: CheckoutSurvey,
  { yes }: CredentialOptions,
): Promise<string | undefined> {
  const host = hostOf(survey.originUrl);
  if (!host || !URL.canParse(`https://${host}`)) return undefined;
  const [offer] = offersFor(survey, undefined, new URL(`https://${host}`));
  if (yes || !hasTerminal()) {
    if (offer) tell(`For pull requests, the broker takes the credential that ${offer.source}. ${NARROWER}`);
    return offer?.credential;
  }
  const { password } = await import("@clack/prompts");
  const otherwise = offer
    ? `press Enter to use the credential that ${offer.source}, or type no`
    : "or press Enter";
  const message = printable(`For pull requests, paste a token for ${host}, ${otherwise} to do without.`);
  const typed = answered(await password({ message, output: process.stderr }))?.trim();
  return typed === "no" ? undefined : typed || offer?.credential;
}

/** The remote, with a credential that the origin has just accepted for a push. */
export async function settleCredential(
  name: string,
  survey: CheckoutSurvey,
  home: Home | undefined,
  { yes, credentialFile }: CredentialOptions,
): Promise<NewRemote> {
  const url = urlOfOrigin(survey);
  const isHttp = transportOf(url) === "http";
  const caFile = isHttp && ask(survey, "git", ["config", "--path", "--get-urlmatch", "http.sslCAInfo", url]);
  const remote = { name, url, ca: caFile ? readText(caFile, "git's certificate authority") : undefined };
  const faultWith = async (credential: string | undefined) =>
    (await tryRemote({ ...remote, credential })).fault;
  const cannotPush = (fault: string, remedy: string) =>
    new WaybillError("broker_credentials_missing", `the broker cannot push to ${url}: ${fault}. ${remedy}`);

  if (credentialFile !== undefined || !isHttp) {
    const credential = credentialFile === undefined ? undefined : readText(credentialFile, "the credential");
    const fault = await faultWith(credential);
    if (fault && transportOf(url) === "ssh")
      throw cannotPush(
        fault,
        "Its ssh cannot prompt: accept the host's key with git fetch and load yours with ssh-add, or give a deploy key with --credential-file FILE",
      );
    if (fault)
      throw cannotPush(fault, isHttp ? `Check the token in ${credentialFile}` : "Check git remote -v");
    if (transportOf(url) === "ssh" && (credential === undefined || isToken(credential)))
      tell("The broker pushes with your own SSH set-up. A deploy key is narrower: --credential-file FILE");
    return { ...remote, credential };
  }

  const offers = offersFor(survey, home);
  const mayAsk = hasTerminal() && !yes;
  let fault = "neither git nor gh has a credential for it";
  while (mayAsk || offers.length > 0) {
    const typed = mayAsk ? await askForToken(new URL(url).host, offers[0]) : "";
    const offer = typed ? undefined : offers.shift();
    const credential = offer?.credential ?? typed;
    const found = await faultWith(credential);
    if (found === undefined) {
      if (!mayAsk) tell(`The broker takes the credential that ${offer?.source}. ${NARROWER}`);
      return { ...remote, credential };
    }
    fault = found;
    if (mayAsk) tell(`That does not work: ${fault}`);
  }
  throw cannotPush(fault, "Give a token with --credential-file FILE");
}
