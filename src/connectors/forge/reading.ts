// Reads that take more than one question of a forge.
import type { Check, Comment, Feedback, PullRequest } from "../../api/forge.ts";
import { MINUTE } from "../../protocol/time.ts";
import { EffectRefusal } from "../connector.ts";
import type { Partly } from "./api.ts";
import { type Forge, type PostedComment, UnknownWriter } from "./forge.ts";
import { repositoryOf } from "./forges.ts";

const MAX_LOGS = 5;
const LOG_TAIL = 16_384;
const MAX_AUTHORS = 5000;
/** Somebody who loses the right to write is still heard for this long. */
const AUTHOR_KEPT_MS = 5 * MINUTE;

const writers = new Map<string, { canWrite: boolean | UnknownWriter; until: number }>();

function ifUnknown(error: unknown): UnknownWriter {
  if (error instanceof UnknownWriter) return error;
  throw error;
}

async function canWrite(forge: Forge, login: string): Promise<boolean | UnknownWriter> {
  const id = JSON.stringify([forge.access.api, repositoryOf(forge), login]);
  const kept = writers.get(id);
  if (kept && kept.until > performance.now()) return kept.canWrite;
  const answer = /^\w[\w.[\]-]*$/.test(login) && (await forge.canWrite(login).catch(ifUnknown));
  if (writers.size >= MAX_AUTHORS) writers.clear();
  writers.set(id, { canWrite: answer, until: performance.now() + AUTHOR_KEPT_MS });
  return answer;
}

const isRefusedRead = (error: unknown): error is EffectRefusal =>
  error instanceof EffectRefusal && error.reason.code === "forge_read_refused";

export const isKnownWriter = (forge: Forge, login: string) =>
  canWrite(forge, login).then(
    (answer) => answer === true,
    (error) => (isRefusedRead(error) ? false : Promise.reject(error)),
  );

/** Oldest first. `isWanted` spares the question of who wrote the others. */
export async function readComments(
  forge: Forge,
  number: number,
  {
    withReviews,
    since,
    isWanted = () => true,
  }: { withReviews: boolean; since?: string | undefined; isWanted?: (comment: PostedComment) => boolean },
): Promise<Partly<Comment>> {
  const lists = [await forge.comments(number, since), ...(withReviews ? [await forge.reviews(number)] : [])];
  const unread = new Set(lists.flatMap((list) => list.unread));
  const posted = lists
    .flatMap(({ items }) => items)
    .filter(
      (comment) => (comment.text || (comment.verdict ?? "COMMENTED") !== "COMMENTED") && isWanted(comment),
    )
    .sort((a, b) => Date.parse(a.created_at) - Date.parse(b.created_at));
  const items: Comment[] = [];
  let mayAsk = true;
  for (const comment of posted) {
    let by_writer = false;
    try {
      const answer = mayAsk && (await canWrite(forge, comment.author));
      if (answer instanceof UnknownWriter)
        unread.add(`${comment.author} counts as a stranger. ${answer.message}`);
      by_writer = answer === true;
    } catch (error) {
      if (!isRefusedRead(error)) throw error;
      mayAsk = false;
      unread.add(
        `Who can write to the repository was not read, so everybody counts as a stranger. ${error.message}`,
      );
    }
    items.push({ ...comment, by_writer });
  }
  return { items, unread: [...unread] };
}

/** Adds the end of each log, which is where a job fails. */
export async function withLogs(
  forge: Forge,
  checks: Partly<Check>,
  which: "failed" | "all",
): Promise<Partly<Check>> {
  const wanted = checks.items.filter(
    ({ job, outcome }) => job !== undefined && (which === "all" ? outcome !== "pending" : outcome === "fail"),
  );
  const unread = [...checks.unread];
  if (wanted.length > MAX_LOGS) unread.push(`Only the first ${MAX_LOGS} of ${wanted.length} logs were read.`);
  const logs = new Map<Check, string | undefined>();
  for (const check of wanted.slice(0, MAX_LOGS)) {
    try {
      logs.set(check, (await forge.log(check))?.slice(-LOG_TAIL).toWellFormed());
    } catch (error) {
      if (!(error instanceof EffectRefusal)) throw error;
      unread.push(`The log of ${check.name} was not read. ${error.message}`);
    }
  }
  return { items: checks.items.map((check) => ({ ...check, log: logs.get(check) })), unread };
}

export async function readFeedback(
  forge: Forge,
  { number, url, state, commit }: PullRequest,
): Promise<Feedback> {
  const checks = await withLogs(forge, await forge.checks(commit), "failed");
  const comments = await readComments(forge, number, { withReviews: true });
  const strangers = comments.items.filter(({ by_writer }) => !by_writer).length;
  const unread = [...checks.unread, ...comments.unread];
  return {
    decision: "FEEDBACK",
    pull_request: { number, url, state, commit },
    checks: checks.items,
    failing: checks.items.some(({ outcome }) => outcome === "fail" || outcome === "cancelled"),
    comments: comments.items.filter(({ by_writer }) => by_writer),
    strangers,
    unread,
    cut: unread.length > 0,
  };
}
