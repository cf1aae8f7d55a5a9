// One look at a pull request: has it ended, what stands in its way, and what has its agent not heard?
import type { Check, Comment, PullRequest } from "../../api/forge.ts";
import type { Look } from "../../decide/work/following.ts";
import { listed } from "../../protocol/reasons.ts";
import { MINUTE } from "../../protocol/time.ts";
import { EffectRefusal, type Watched } from "../connector.ts";
import type { GitRemote } from "../git/remote-types.ts";
import { refuseEffect } from "../request.ts";
import { compare } from "./compare.ts";
import type { Forge } from "./forge.ts";
import { findOpened } from "./pull-request.ts";
import { readComments, withLogs } from "./reading.ts";
import { digestOf, markIn, requirePullRequest } from "./writing.ts";

const LONGEST_TEXT = 6000;

/** What earlier looks of this process have found. */
export interface Memory {
  updatedAt?: string | undefined;
  /** The head and base that were last merged on trial, and the paths that conflicted. */
  trial?: { of: string; conflicts: string[] } | undefined;
}

/** Its number is not known if the answer to its opening was lost. */
export async function pullRequestOf(forge: Forge, { link, pins, memo }: Watched): Promise<PullRequest> {
  const number = link?.number ?? (Number(pins.number) || (await findOpened(forge, pins, memo))?.number);
  if (number === undefined) throw refuseEffect("pull_request_missing", `${pins.branch} has no pull request`);
  return requirePullRequest(forge, number);
}

export const endOf = ({ number, url, state }: PullRequest): Look => ({
  link: { number, url },
  end: state === "open" ? undefined : state,
});

const cut = (text: string, length = LONGEST_TEXT) =>
  text.length > length ? `${text.slice(0, length).toWellFormed()} [cut]` : text;

/** Set in, so that no line of it can pass for the heading of another. */
const setIn = (text: string | undefined) => (text ? `\n${text.trimEnd().replace(/^/gm, "  ")}` : "");

function ofCheck({ name, result, summary, url, log }: Check, commit: string): string {
  const parts = [
    summary && cut(summary, 1000),
    url && cut(url, 500),
    log?.slice(-LONGEST_TEXT / 2).toWellFormed(),
  ];
  return `The check ${JSON.stringify(cut(name, 200))} of ${commit.slice(0, 12)} ended as ${result}.${parts.map(setIn).join("")}`;
}

function ofComment({ author, text, verdict, path, line }: Comment): string {
  const act = verdict === "CHANGES_REQUESTED" ? "asks for changes" : "comments";
  const place = path ? ` on ${JSON.stringify(cut(path, 500))}${line ? ` line ${line}` : ""}` : "";
  return `${author} ${act}${place}${text ? ":" : "."}${setIn(cut(text))}`;
}

/** Gitea also says "not mergeable" of a draft, and while it is checking. So git has the last word. */
async function conflictsOf(git: GitRemote, pull: PullRequest, memory: Memory): Promise<string[]> {
  if (pull.mergeable !== false) return [];
  const of = `${pull.commit} ${pull.base_commit}`;
  try {
    if (memory.trial?.of !== of)
      memory.trial = { of, conflicts: (await compare(git, pull, pull.commit)).review.conflicts };
  } catch (error) {
    if (!(error instanceof EffectRefusal)) throw error;
    memory.trial = error.reason.state === "retryable" ? undefined : { of, conflicts: [] };
  }
  return memory.trial?.conflicts ?? [];
}

export async function lookAt(
  forge: Forge,
  git: GitRemote,
  watched: Watched,
  memory: Memory,
  now: number,
): Promise<Look> {
  const pull = await pullRequestOf(forge, watched);
  const { number, commit, updated_at } = pull;
  // Times are whole seconds, so one that is fresh may yet get another comment.
  const isSettled = memory.updatedAt === updated_at || now - Date.parse(updated_at) > MINUTE;
  memory.updatedAt = updated_at;
  if (pull.state !== "open") return endOf(pull);

  const isNew = (id: string) => !watched.heard.includes(id);
  const idOf = ({ name }: Check) => `check:${digestOf([commit, name]).slice(0, 16)}`;
  const { items: checks, unread: unreadChecks } = await forge.checks(commit);
  const failed = checks.filter(({ outcome }) => outcome === "fail");
  const fresh = await withLogs(
    forge,
    { items: failed.filter((check) => isNew(idOf(check))), unread: [] },
    "failed",
  );
  const news = fresh.items.map((check) => ({ id: idOf(check), text: ofCheck(check, commit) }));

  const conflicts = await conflictsOf(git, pull, memory);
  if (conflicts.length > 0) {
    const text = `It conflicts with ${pull.base} in: ${cut(listed(conflicts.map((path) => JSON.stringify(path))))}`;
    news.push({ id: `conflict:${commit}`, text });
  }

  let stamp = watched.stamp;
  let isUnheard = false;
  if (updated_at !== stamp) {
    const { items, unread } = await readComments(forge, number, {
      withReviews: true,
      since: stamp,
      // An approval asks nothing of the agent.
      isWanted: ({ id, text, verdict }) =>
        isNew(id) && !markIn(text) && verdict !== "APPROVED" && verdict !== "DISMISSED",
    });
    news.push(
      ...items.filter(({ by_writer }) => by_writer).map((each) => ({ id: each.id, text: ofComment(each) })),
    );
    // What could not be read is asked for again, and so comes once the token is mended.
    isUnheard = unread.length > 0;
    if (isSettled && !isUnheard) stamp = updated_at;
  }

  const obstacles = {
    conflict: conflicts.length > 0,
    failed: failed.length > 0,
    cancelled: checks.some(({ outcome }) => outcome === "cancelled"),
    checks: checks.some(({ outcome }) => outcome === "pending"),
    draft: pull.draft,
    partly_read: isUnheard || unreadChecks.length > 0,
  };
  return { ...endOf(pull), obstacle: Object.entries(obstacles).find(([, holds]) => holds)?.[0], news, stamp };
}
