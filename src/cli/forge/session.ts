// What every command about issues and pull requests begins and ends with.
import { buffer } from "node:stream/consumers";
import { type Command, Option } from "commander";
import type { ForgeScope } from "../../api/forge.ts";
import { describeForgeAnswer, urlMadeBy } from "../../api/forge-wording.ts";
import { resultOf } from "../../api/result.ts";
import type { EffectAnswer, RefusalAnswer } from "../../api/views.ts";
import { describeRefusal } from "../../api/wording.ts";
import type { Client } from "../../client/client.ts";
import { currentPullRequest, type ForgePlace, placeIn } from "../../client/forge-place.ts";
import { reviewUrlOf } from "../../client/review-link.ts";
import { readText } from "../../node/files.ts";
import { messageOf, OutcomeUnknown, WaybillError } from "../../protocol/errors.ts";
import { decodeText } from "../../protocol/json.ts";
import { printable, printableLines } from "../../protocol/printable.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { finishDecided } from "../answers.ts";
import { EXIT } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, claimTokenFor, connect } from "../connect.ts";
import { say } from "../output.ts";

/** The same commands answer to two names. Under gh's, a reading ends as scripts written for gh expect. */
export interface Dialect {
  isGh: boolean;
  failed: number;
  pending: number;
}
export const WAYBILL: Dialect = { isGh: false, failed: EXIT.refused, pending: EXIT.kept };
export const GH: Dialect = { isGh: true, failed: 1, pending: 8 };

export interface ForgeFlags extends Omit<ConnectionOptions, "json"> {
  /** Alone, Waybill's own answer. With fields, those of gh. */
  json?: boolean | string;
  jq?: string;
  repo?: string;
  key?: string;
}

export const badOption = (message: string) => new WaybillError("bad_option", message);

/** On standard error, since standard output may be on its way to another program. */
export function remark(...lines: readonly string[]): void {
  for (const line of lines) process.stderr.write(`${printableLines(line)}\n`);
}

/** Ends a command with a refusal, from any depth. */
export class Refused extends Error {
  readonly answer: RefusalAnswer;

  constructor(answer: RefusalAnswer) {
    super("refused");
    this.answer = answer;
  }
}

export function found<T extends { decision: string; unread?: string[] }>(answer: T | RefusalAnswer): T {
  if (answer.decision === "REJECT") throw new Refused(answer as RefusalAnswer);
  return answer as T;
}

export class Session {
  readonly client: Client;
  readonly place: ForgePlace;
  readonly scope: ForgeScope;
  readonly dialect: Dialect;

  constructor(client: Client, place: ForgePlace, dialect: Dialect) {
    const { key } = place.scope;
    this.client = client;
    this.place = place;
    this.scope = { ...place.scope, claim_token: key === undefined ? undefined : claimTokenFor(client, key) };
    this.dialect = dialect;
  }

  /** A number, an address or a branch. With none, the branch that is checked out. */
  async pullRequest(named: string | undefined): Promise<ForgeScope & { number?: number; branch?: string }> {
    if (!named) return { ...this.scope, ...currentPullRequest(this.place) };
    if (/^(#?\d+$|https?:\/\/)/.test(named)) return this.issue(named);
    return { ...this.scope, branch: named };
  }

  async issue(named: string): Promise<ForgeScope & { number: number }> {
    const url = URL.parse(named);
    const inUrl = /([^/]+\/[^/]+)\/(?:issues|pulls?)\/(\d+)(?:\/|$)/.exec(url?.pathname ?? "");
    const number = Number(inUrl?.[2] ?? /^#?(\d+)$/.exec(named)?.[1]);
    if (!(number >= 1 && number <= 2 ** 31))
      throw badOption(`${named} is not the number or address of an issue or pull request`);
    if (inUrl?.[1]) await this.assertIsOurs(inUrl[1], url?.host);
    return { ...this.scope, number };
  }

  /** The broker takes no repository's name, so it would answer about its own issue of that number. */
  async assertIsOurs(repository: string, host: string | undefined): Promise<void> {
    const ours = found(await this.client.call("pullRequests", { ...this.scope, state: "all", limit: 1 }));
    const ourHost = URL.parse(ours.pull_requests[0]?.url ?? "")?.host;
    const isSameHost = !host || !ourHost || host.toLowerCase().replace(/^www\./, "") === ourHost;
    if (isSameHost && ours.repository.toLowerCase() === repository.toLowerCase()) return;
    const message = `only ${ourHost ? `${ourHost}/` : ""}${ours.repository} is open to this work`;
    throw new Refused(refusal([reason("other_repository", message)]));
  }

  /** An effect ends with Waybill's exit codes under either name, since gh has none for one that is kept. */
  async finishEffect({ json }: ForgeFlags, answer: EffectAnswer): Promise<void> {
    const review = await reviewUrlOf(answer, this.client.url, () => this.client.call("whoami", {}));
    const [made, text] = [urlMadeBy(answer), describeForgeAnswer(answer, review)];
    if (!json && (made || (this.dialect.isGh && answer.decision === "REJECT"))) {
      remark(text);
      if (made) say(made);
      process.exitCode = EXIT[resultOf(answer)];
      return;
    }
    const withLink = { ...answer, review_url: review };
    finishDecided({ json: json === true }, withLink, () => text);
  }
}

async function open(flags: ForgeFlags, dialect: Dialect): Promise<Session> {
  const client = connect({ ...flags, json: undefined }, "agent", "human");
  const here = await placeIn(process.cwd(), client.url);
  const { repo = "" } = flags;
  const key = flags.key ?? here.scope.key;
  const ofCheckout = key === here.scope.key ? here.scope.remote : undefined;
  const scope = { key, remote: repo && !repo.includes("/") ? repo : ofCheckout };
  const session = new Session(client, { ...here, scope }, dialect);
  if (!repo.includes("/")) return session;
  const path = repo.replace(/^\w+:\/\/|\.git$|\/+$/g, "").split("/");
  await session.assertIsOurs(path.slice(-2).join("/"), path.length > 2 ? path[0] : undefined);
  return session;
}

/** Gives a command its usual options and its action. `run` gets the command's one argument, if it has one. */
export function acting<Flags extends ForgeFlags>(
  command: Command,
  dialect: Dialect,
  run: (session: Session, flags: Flags, named: string | undefined) => Promise<void>,
): void {
  addBrokerOptions(command)
    .option("-R, --repo <name>", "a remote's name, or OWNER/REPO, which must be this repository")
    .option("--key <key>", "the handoff to act under (default: the checkout's, if it has one)")
    .showHelpAfterError()
    .action(async () => {
      const flags = command.opts<Flags>();
      const situation = { isForgeCommand: true };
      const isForWaybill = !dialect.isGh && typeof flags.json !== "string";
      try {
        await run(await open(flags, dialect), flags, command.args[0]);
      } catch (error) {
        if (error instanceof Refused && isForWaybill)
          return finishDecided({ json: flags.json === true }, error.answer, () =>
            describeRefusal(error.answer, situation),
          );
        if (isForWaybill) throw error;
        remark(
          error instanceof Refused ? describeRefusal(error.answer, situation) : printable(messageOf(error)),
        );
        const failure = error instanceof OutcomeUnknown ? EXIT.unknown : EXIT.couldNotRun;
        process.exitCode = error instanceof Refused ? dialect.failed : failure;
      }
    });
}

export interface BodyFlags extends ForgeFlags {
  body?: string;
  bodyFile?: string;
  reviewSecrets?: boolean;
}

export const addBodyOptions = (command: Command, what: string) =>
  command
    .addOption(new Option("-b, --body <text>", what).conflicts("bodyFile"))
    .option("-F, --body-file <file>", "read the text from this file; - reads standard input")
    .option(
      "--review-secrets",
      "if the text seems to hold a secret, ask a person to review it instead of refusing it",
    );

export async function wordsIn({ body, bodyFile, reviewSecrets: review_secrets }: BodyFlags) {
  if (bodyFile === undefined) return { body, review_secrets };
  const read = bodyFile === "-" ? decodeText(await buffer(process.stdin)) : readText(bodyFile, "the body");
  return { body: read, review_secrets };
}

export async function comment(session: Session, flags: BodyFlags, about: ForgeScope): Promise<void> {
  const { body, review_secrets } = await wordsIn(flags);
  if (!body?.trim()) throw badOption("give the comment with --body or --body-file");
  await session.finishEffect(flags, await session.client.call("comment", { ...about, body, review_secrets }));
}
