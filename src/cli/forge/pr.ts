import { type Command, Option } from "commander";
import { MERGE_METHODS, type MergeMethod } from "../../api/forge.ts";
import { git } from "../../client/git.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { aboutOne, definePullRequestReads } from "./pr-reading.ts";
import {
  acting,
  addBodyOptions,
  type BodyFlags,
  badOption,
  comment,
  type Dialect,
  type ForgeFlags,
  remark,
  type Session,
  wordsIn,
} from "./session.ts";

interface TextFlags extends BodyFlags {
  title?: string;
  base?: string;
}

interface CreateFlags extends TextFlags {
  head?: string;
  draft?: boolean;
  fill?: boolean;
  fillFirst?: boolean;
  fillVerbose?: boolean;
}

/** One commit gives its own message. Several give the branch's name, and a list of them. */
async function filled(branch: string, { base, head, fillFirst, fillVerbose }: CreateFlags) {
  const earlier = base === undefined ? [`--exclude=*/${branch}`, "--remotes"] : [`--remotes=*/${base}`];
  const tip = head === undefined ? "HEAD" : `refs/heads/${head}`;
  const log = await git(".", [
    "log",
    "--reverse",
    "--no-merges",
    "--no-show-signature",
    "-z",
    "--format=%s%n%b",
    tip,
    "--not",
    ...earlier,
    "--",
  ]);
  const commits = log.split("\0").flatMap((message) => {
    const [title = "", ...body] = message.split("\n");
    return title ? [{ title, body: body.join("\n").trim() }] : [];
  });
  const [first] = commits;
  if (!first) throw badOption(`${branch} has no commit of its own to fill from; give --title and --body`);
  if (fillFirst || commits.length === 1) return first;
  const items = commits.map(
    ({ title, body }) => `- ${title}${fillVerbose && body ? `\n\n${body.replace(/^/gm, "  ")}\n` : ""}`,
  );
  return { title: branch.replace(/[-_]/g, " "), body: items.join("\n") };
}

async function create(session: Session, flags: CreateFlags): Promise<void> {
  const { client, scope, place } = session;
  const { head, base, draft } = flags;
  const local = head ?? place.checkedOut;
  if (local === undefined && scope.key === undefined)
    throw badOption("no branch is checked out here, so name one with --head");
  const fill =
    flags.fill || flags.fillFirst || flags.fillVerbose ? await filled(local ?? "HEAD", flags) : undefined;
  const title = flags.title ?? fill?.title;
  if (!title?.trim()) throw badOption("give --title and --body, or --fill to take them from the commits");
  const { body = fill?.body, review_secrets } = await wordsIn(flags);
  const branch = scope.key === undefined ? local : head;
  const asked = { ...scope, branch, base, draft, title, body, review_secrets };
  await session.finishEffect(flags, await client.call("openPullRequest", asked));
}

async function edit(session: Session, flags: TextFlags, named?: string): Promise<void> {
  const { title, base } = flags;
  const words = await wordsIn(flags);
  if ((title ?? base ?? words.body) === undefined)
    throw badOption("say what to change: --title, --body or --base");
  const asked = { ...(await session.pullRequest(named)), ...words, title, base };
  await session.finishEffect(flags, await session.client.call("editPullRequest", asked));
}

async function ready(
  session: Session,
  flags: ForgeFlags & { undo?: boolean },
  named?: string,
): Promise<void> {
  const asked = { ...(await session.pullRequest(named)), draft: flags.undo === true };
  session.finishEffect(flags, await session.client.call("editPullRequest", asked));
}

interface MergeFlags extends BodyFlags, Partial<Record<MergeMethod, boolean>> {
  subject?: string;
  matchHeadCommit?: string;
  deleteBranch?: boolean;
  auto?: boolean;
  admin?: boolean;
}

async function merge(session: Session, flags: MergeFlags, named?: string): Promise<void> {
  if (flags.auto || flags.admin) {
    const message = flags.auto
      ? "--auto would merge later whatever the branch then holds"
      : "--admin would pass over the branch's protection";
    return session.finishEffect(flags, refusal([reason("merge_option_refused", message)]));
  }
  const [method, another] = MERGE_METHODS.filter((each) => flags[each]);
  if (!method || another) throw badOption("give one of --merge, --squash and --rebase");
  const asked = { ...(await session.pullRequest(named)), ...(await wordsIn(flags)), method };
  const answer = await session.client.call("mergePullRequest", {
    ...asked,
    title: flags.subject,
    commit: flags.matchHeadCommit,
  });
  if (flags.deleteBranch && answer.decision !== "REJECT")
    remark(
      "The branch is not deleted with it. Once it is merged, ask for that with: git push origin --delete BRANCH",
    );
  await session.finishEffect(flags, answer);
}

export function definePullRequest(parent: Command, dialect: Dialect): void {
  const withText = (command: Command) =>
    addBodyOptions(command.option("-t, --title <text>", "the title"), "the body").option(
      "-B, --base <branch>",
      "the branch that it is to be merged into",
    );
  const creating = withText(parent.command("create").alias("new"))
    .description("ask to open a pull request; if its push is staged, one review covers both")
    .option("-H, --head <branch>", "its branch (default: the one that is checked out)")
    .option("-d, --draft", "as a draft")
    .option("-f, --fill", "take the title and body from the commits")
    .option("--fill-first", "take the title and body from the first commit")
    .option("--fill-verbose", "like --fill, but with each commit's whole message");
  acting(creating, dialect, create);

  definePullRequestReads(parent, dialect);

  acting(
    withText(aboutOne(parent, "edit", "ask to change a pull request's title, body or base branch")),
    dialect,
    edit,
  );
  acting(
    addBodyOptions(
      aboutOne(parent, "comment", "ask to post a comment, which a person must approve"),
      "the comment",
    ),
    dialect,
    async (session, flags: BodyFlags, named) => comment(session, flags, await session.pullRequest(named)),
  );
  const readying = aboutOne(parent, "ready", "ask to mark a draft pull request as ready for review");
  acting(readying.option("--undo", "make it a draft again"), dialect, ready);
  const merging = aboutOne(parent, "merge", "ask to merge a pull request, which a person must approve")
    .option("-m, --merge", "with a merge commit")
    .option("-s, --squash", "as one commit")
    .option("-r, --rebase", "by rebasing its commits")
    .option("-t, --subject <text>", "the subject of the commit that it makes")
    .option("--match-head-commit <commit>", "merge only if this is the pull request's latest commit");
  for (const flag of ["--auto", "--admin", "-d, --delete-branch"])
    merging.addOption(new Option(flag).hideHelp());
  acting(addBodyOptions(merging, "the body of the commit that it makes"), dialect, merge);
}
