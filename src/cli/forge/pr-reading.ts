import { type Command, Option } from "commander";
import type { PullRequest } from "../../api/forge.ts";
import { describeIssue, notOurs } from "../../api/forge-wording.ts";
import { branchForFork } from "../../client/forge-place.ts";
import { git, tryGit } from "../../client/git.ts";
import { printable, printableLines } from "../../protocol/printable.ts";
import { finish, output } from "../output.ts";
import { defineChecks } from "./ci.ts";
import { filesIn, NEEDS_COMMENTS, PULL_REQUEST_FIELDS, type PullRequestFacts } from "./fields.ts";
import { addListOptions, type ListFlags, listed, listingFor } from "./issue.ts";
import { addJsonOptions, fieldsAsked, picked, print } from "./printing.ts";
import { acting, type Dialect, type ForgeFlags, found, remark, type Session } from "./session.ts";

export const aboutOne = (parent: Command, name: string, summary: string) =>
  parent
    .command(name)
    .description(summary)
    .argument("[pull-request]", "its number, address or branch (default: the branch that is checked out)");

/** Makes the further reads that some fields need. */
async function factsFor({ client, scope }: Session, names: string[], known: PullRequestFacts) {
  const { number, commit } = known.item;
  const lacksComments = !known.comments && names.some((name) => NEEDS_COMMENTS.includes(name));
  const [whole, checks, diff] = await Promise.all([
    lacksComments ? client.call("pullRequest", { ...scope, number, comments: true }).then(found) : undefined,
    names.includes("statusCheckRollup") ? client.call("checks", { ...scope, commit }).then(found) : undefined,
    names.includes("files") ? client.call("pullRequestDiff", { ...scope, number }).then(found) : undefined,
  ]);
  remark(...(whole?.unread ?? []), ...(checks?.unread ?? []));
  return { ...known, comments: known.comments ?? whole?.comments, checks: checks?.checks, diff: diff?.diff };
}

async function view(
  session: Session,
  flags: ForgeFlags & { comments?: boolean },
  named?: string,
): Promise<void> {
  const names = fieldsAsked(session, flags, PULL_REQUEST_FIELDS);
  const withComments = flags.comments || names.some((name) => NEEDS_COMMENTS.includes(name));
  const asked = { ...(await session.pullRequest(named)), comments: withComments };
  const answer = found(await session.client.call("pullRequest", asked));
  const { pull_request: item, comments } = answer;
  const facts = await factsFor(session, names, { item, comments });
  print(flags, {
    answer,
    fields: () => picked(names, PULL_REQUEST_FIELDS, facts),
    text: () => describeIssue(item, comments),
  });
}

type PullListFlags = ListFlags<PullRequest["state"] | "all"> & {
  head?: string;
  base?: string;
  draft?: boolean;
};

async function list(session: Session, flags: PullListFlags): Promise<void> {
  const { state, head: branch, base } = flags;
  const names = fieldsAsked(session, flags, PULL_REQUEST_FIELDS);
  const { asked, narrow } = listingFor<PullRequest>(flags, flags.draft ? ({ draft }) => draft : undefined);
  const answer = found(
    await session.client.call("pullRequests", { ...session.scope, ...asked, state, branch, base }),
  );
  answer.pull_requests = narrow(answer.pull_requests);
  const facts: PullRequestFacts[] = [];
  for (const item of answer.pull_requests) facts.push(await factsFor(session, names, { item }));
  print(flags, {
    answer,
    fields: () => facts.map((each) => picked(names, PULL_REQUEST_FIELDS, each)),
    text: () => listed(answer.pull_requests, "pull requests"),
  });
}

async function diff(
  session: Session,
  flags: ForgeFlags & { nameOnly?: boolean },
  named?: string,
): Promise<void> {
  const answer = found(await session.client.call("pullRequestDiff", await session.pullRequest(named)));
  if (flags.json) return finish({ json: true }, answer, String);
  remark(notOurs(flags.nameOnly ? "These names" : "The lines of this diff"));
  // A carriage return at the end of a line moves nothing, and a patch does not apply without it.
  const lines = flags.nameOnly
    ? filesIn(answer.diff).map(({ path }) => `${printable(path)}\n`)
    : answer.diff.split(/(\r\n)/).map((part) => (part === "\r\n" ? part : printableLines(part)));
  output().write(lines.join(""));
}

type CheckoutFlags = ForgeFlags & { branch?: string; detach?: boolean };

async function checkOut(session: Session, flags: CheckoutFlags, named?: string): Promise<void> {
  const { pull_request: pull } = found(
    await session.client.call("pullRequest", await session.pullRequest(named)),
  );
  const isOurs = !pull.from_fork && pull.state === "open";
  const ref = isOurs ? `refs/heads/${pull.branch}` : `refs/pull/${pull.number}/head`;
  await git(".", ["fetch", "--quiet", "--", session.place.gitRemote, ref]);
  const commit = await git(".", ["rev-parse", "FETCH_HEAD"]);
  const branch = flags.detach
    ? undefined
    : (flags.branch ?? (isOurs ? pull.branch : branchForFork(pull.number)));
  if (branch === undefined) await git(".", ["switch", "--quiet", "--detach", commit]);
  else if ((await tryGit(".", ["show-ref", "--verify", `refs/heads/${branch}`])).isOk) {
    await git(".", ["switch", "--quiet", "--", branch]);
    await git(".", ["merge", "--quiet", "--ff-only", commit]);
  } else await git(".", ["switch", "--quiet", `--create=${branch}`, commit]);
  finish({ json: flags.json === true }, { number: pull.number, branch, commit }, () =>
    printable(
      `Checked out pull request ${pull.number}${branch ? ` as ${branch}` : ""}. Its head is ${commit.slice(0, 12)}.`,
    ),
  );
}

export function definePullRequestReads(parent: Command, dialect: Dialect): void {
  const viewing = aboutOne(parent, "view", "read a pull request").option(
    "-c, --comments",
    "with its comments and reviews",
  );
  acting(addJsonOptions(viewing, PULL_REQUEST_FIELDS), dialect, view);

  const listing = addListOptions(parent.command("list"), ["open", "closed", "merged", "all"])
    .description("list pull requests")
    .option("-H, --head <branch>", "only those from this branch")
    .option("-B, --base <branch>", "only those into this branch")
    .option("-d, --draft", "only drafts");
  acting(addJsonOptions(listing, PULL_REQUEST_FIELDS), dialect, list);

  const diffing = aboutOne(parent, "diff", "read a pull request's diff")
    .option("--name-only", "only the names of the files")
    .addOption(new Option("--color <when>").choices(["never", "auto"]).hideHelp());
  acting(diffing, dialect, diff);

  defineChecks(
    aboutOne(parent, "checks", "read a pull request's checks, and exit with 0 only if all have passed"),
    dialect,
  );

  const switching = aboutOne(parent, "checkout", "fetch a pull request's latest commit, and switch to it")
    .alias("co")
    .option("-b, --branch <name>", "the local branch (default: its own, or pull/NUMBER for a fork's)")
    .option("--detach", "check out the commit without making a branch");
  acting(switching, dialect, checkOut);
}
