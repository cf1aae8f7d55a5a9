import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import type { InputOf } from "../../api/endpoints.ts";
import {
  describeChecks,
  describeLogs,
  describeVerdict,
  type FoundChecks,
  hasFailed,
  notOurs,
  verdictOn,
} from "../../api/forge-wording.ts";
import { git } from "../../client/git.ts";
import { printable } from "../../protocol/printable.ts";
import { SECOND } from "../../protocol/time.ts";
import { distinct } from "../../protocol/values.ts";
import { wholeNumber } from "../arguments.ts";
import { EXIT } from "../command.ts";
import { CHECK_FIELDS, progressOf, RUN_FIELDS } from "./fields.ts";
import { addJsonOptions, fieldsAsked, picked, print } from "./printing.ts";
import { acting, badOption, type Dialect, type ForgeFlags, found, remark, type Session } from "./session.ts";

const MOST_FAULTS_IN_A_ROW = 5;

interface WatchFlags extends ForgeFlags {
  watch?: boolean;
  failFast?: boolean;
  interval: number;
}

interface RunFlags extends WatchFlags {
  branch?: string;
  commit?: string;
  job?: number;
  log?: boolean;
  logFailed?: boolean;
  exitStatus?: boolean;
}

/** With `watch`, until none is pending. A fault that may pass does not end the watch. */
async function readChecks(
  { client }: Session,
  asked: InputOf<"checks">,
  { watch, failFast, interval }: WatchFlags,
) {
  for (let faults = 0, said = ""; ; await sleep(interval * SECOND)) {
    const read = await client.call("checks", asked);
    if (watch && read.decision === "REJECT" && read.state === "retryable" && ++faults < MOST_FAULTS_IN_A_ROW)
      continue;
    const answer = found(read);
    faults = 0;
    const pending = answer.checks.filter(({ outcome }) => outcome === "pending").map(({ name }) => name);
    if (!watch || pending.length === 0 || (failFast && answer.checks.some(hasFailed))) return answer;
    const line = printable(`Waiting for: ${pending.join(", ")}`);
    if (line !== said) remark(line);
    said = line;
  }
}

function exitCodeFor({ dialect: { failed, pending } }: Session, answer: FoundChecks): number {
  const unknown = EXIT.couldNotRun;
  return { pass: EXIT.done, fail: failed, pending, none: unknown, unread: unknown }[verdictOn(answer)];
}

function checksWithVerdict(answer: FoundChecks): string {
  remark(describeVerdict(answer));
  if (answer.checks.some(({ summary }) => summary)) remark(notOurs("Their descriptions"));
  return describeChecks(answer.checks);
}

async function checks(session: Session, flags: WatchFlags, named: string | undefined): Promise<void> {
  const names = fieldsAsked(session, flags, CHECK_FIELDS);
  const answer = await readChecks(session, await session.pullRequest(named), flags);
  print(flags, {
    answer,
    fields: () => answer.checks.map((check) => picked(names, CHECK_FIELDS, check)),
    text: () => checksWithVerdict(answer),
  });
  // As in gh, fields are for a program that judges them itself. It would take an empty list for a pass.
  const isJudged = names.length === 0 || ["none", "unread"].includes(verdictOn(answer));
  if (isJudged) process.exitCode = exitCodeFor(session, answer);
  if (isJudged && names.length > 0) remark(describeVerdict(answer));
}

const addInterval = (command: Command) =>
  command.option("-i, --interval <seconds>", "how often to look while watching", wholeNumber(1, 3600), 10);

export function defineChecks(command: Command, dialect: Dialect): void {
  addInterval(command)
    .option("--watch", "wait until no check is pending")
    .option("--fail-fast", "stop waiting at the first failure");
  acting(addJsonOptions(command, CHECK_FIELDS), dialect, checks);
}

async function runMeant(session: Session, { branch, commit }: RunFlags, id = ""): Promise<InputOf<"checks">> {
  const { scope } = session;
  if (id && !/^[1-9]\d{0,14}$/.test(id))
    throw badOption(`${id} is not a run's number; name a branch with --branch`);
  if (id) return { ...scope, run: Number(id) };
  if (commit === undefined)
    return branch === undefined ? session.pullRequest(undefined) : { ...scope, branch };
  if (/^[0-9a-f]{40}$/.test(commit)) return { ...scope, commit };
  return {
    ...scope,
    commit: await git(".", ["rev-parse", "--verify", "--end-of-options", `${commit}^{commit}`]),
  };
}

async function view(session: Session, flags: RunFlags, id: string | undefined): Promise<void> {
  const names = fieldsAsked(session, flags, RUN_FIELDS);
  const asked = await runMeant(session, flags, id);
  const logs = flags.log ? "all" : flags.logFailed ? "failed" : undefined;
  const answer = await readChecks(session, { ...asked, logs }, flags);
  answer.checks = answer.checks.filter(({ job }) => (flags.job ?? job) === job);
  if (flags.job !== undefined && answer.checks.length === 0)
    throw badOption(`job ${flags.job} is not among these checks; name its run too`);
  print(flags, {
    answer,
    fields: () => picked(names, RUN_FIELDS, { ...answer, branch: asked.branch }),
    text() {
      if (!logs) return checksWithVerdict(answer);
      remark(describeVerdict(answer));
      const shown = answer.checks.filter((check) => logs === "all" || hasFailed(check));
      return shown.length > 0 ? describeLogs(shown) : "";
    },
  });
  if (flags.exitStatus) process.exitCode = exitCodeFor(session, answer);
}

async function list(session: Session, flags: RunFlags & { limit: number }): Promise<void> {
  const names = fieldsAsked(session, flags, RUN_FIELDS);
  const asked = await runMeant(session, flags);
  const answer = await readChecks(session, asked, flags);
  const runs = distinct(answer.checks.map(({ run }) => run))
    .sort((a = 0, b = 0) => b - a)
    .slice(0, flags.limit)
    .map((id) => ({
      ...answer,
      id,
      branch: asked.branch,
      checks: answer.checks.filter(({ run }) => run === id),
    }));
  print(flags, {
    answer,
    fields: () => runs.map((run) => picked(names, RUN_FIELDS, run)),
    text() {
      remark(describeVerdict(answer));
      const rows = runs.map((run) => [
        ...Object.values(progressOf(run.checks)),
        RUN_FIELDS.name?.(run),
        run.id ?? "",
      ]);
      return rows.map((cells) => cells.map((cell) => printable(String(cell))).join("\t")).join("\n");
    },
  });
}

export function defineCi(parent: Command, dialect: Dialect): void {
  const about = (name: string, summary: string) =>
    parent
      .command(name)
      .description(summary)
      .option(
        "-b, --branch <branch>",
        "read the checks of this branch's latest commit (default: the branch that is checked out)",
      )
      .option("-c, --commit <commit>", "read the checks of this commit");
  const ofRun = (name: string, summary: string) =>
    about(name, summary)
      .argument("[run]", "the number of a run of GitHub Actions")
      .option("--exit-status", "exit with 0 only if every check has passed");
  const viewing = ofRun("view", "read the checks of a run or a branch, and their logs")
    .option("--log-failed", "print the last lines of the logs of the checks that failed")
    .option("--log", "print the last lines of every check's log")
    .option("-j, --job <number>", "only this job", wholeNumber(1, Number.MAX_SAFE_INTEGER));
  acting(addJsonOptions(viewing, RUN_FIELDS), dialect, view);
  const listing = about("list", "list the runs of one commit").alias("ls");
  listing.option("-L, --limit <n>", "list at most this many", wholeNumber(1, 1_000_000), 20);
  acting(addJsonOptions(listing, RUN_FIELDS), dialect, list);
  acting(
    addInterval(ofRun("watch", "wait until no check is pending")),
    dialect,
    (session, flags: RunFlags, id) => view(session, { ...flags, watch: true }, id),
  );
}
