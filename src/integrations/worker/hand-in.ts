import { existsSync } from "node:fs";
import { pushOf } from "../../api/brief.ts";
import type { Attachment } from "../../client/compose.ts";
import { git, tryGit } from "../../client/git.ts";
import { encodeFiles } from "../../client/send.ts";
import { commitAll } from "../../client/work-tree.ts";
import { parseExpectation } from "../../lifecycle/expectation.ts";
import { owedEffects } from "../../mcp/plan.ts";
import { pushHead } from "../../mcp/push.ts";
import { type Reply, refusalReply } from "../../mcp/tool.ts";
import { findPushSource, type PushSource } from "../../mcp/workplace.ts";
import { readBytes } from "../../node/files.ts";
import { resolveInside } from "../../node/workspace.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { resultsFolderOf, type Worker, type WorkerJob } from "./run.ts";

/** A commit that a person sent back, which they are not asked to read again. */
export interface HandInRefusal {
  commit: string | undefined;
  text: string;
}

/** The expected file; or, with no push and no such file, all that the command wrote. No link leads out of the folder. */
async function resultsOf(job: WorkerJob): Promise<Attachment[]> {
  const outcome = parseExpectation(job.brief.expected_artifact);
  const written = async () =>
    (await git(job.dir, ["ls-files", "-z", "--cached", "--others", "--exclude-standard"])).split("\0");
  const paths = outcome.kind === "file" ? [outcome.path] : pushOf(job.brief) ? [] : await written();
  return paths.filter(Boolean).flatMap((path) => {
    const places = [resultsFolderOf(job), job.dir].map((dir) => resolveInside(dir, path));
    const file = places.find((place) => place !== undefined && existsSync(place));
    return file === undefined ? [] : [{ path, content: readBytes(file, "the result") }];
  });
}

/** HEAD, if the broker has not had it. */
async function unsentCommit({ brief }: WorkerJob, { dir, remote }: PushSource): Promise<string | undefined> {
  const commit = (
    await tryGit(dir, ["rev-list", "-1", "HEAD", "--not", `--remotes=${remote}`])
  ).stdout.trim();
  return commit && !brief.effects.some(({ pins }) => pins?.commit === commit) ? commit : undefined;
}

async function propose({ client, folder }: Worker, job: WorkerJob, denial: HandInRefusal | undefined) {
  const isOpen = pushOf(job.brief)?.state !== "executed";
  const source = isOpen ? await findPushSource(folder, job.brief) : undefined;
  if (!source) return undefined;
  await commitAll(job.dir, () => job.brief.purpose);
  const commit = await unsentCommit(job, source);
  if (commit === undefined) return undefined;
  if (commit === denial?.commit)
    return { decision: "REJECT", codes: ["approval_denied"], text: `Nothing has changed.\n${denial.text}` };
  return (await pushHead(client, job.key, source)).reply;
}

async function complete({ client }: Worker, job: WorkerJob): Promise<Reply> {
  const { key, token, brief } = job;
  const files = encodeFiles(await resultsOf(job));
  const isUntouched = owedEffects(brief).length > 0 && brief.effects.every(({ state }) => state === "open");
  const answer = await client.call("complete", { key, claim_token: token, files, no_change: isUntouched });
  if (answer.decision === "REJECT") return refusalReply(answer);
  return {
    decision: answer.decision,
    text: isUntouched ? "Reported that nothing changed." : "Reported complete.",
  };
}

/** Takes what a run left to the broker: its commits if there are new ones, and otherwise its report of completion. */
export async function handIn(
  worker: Worker,
  job: WorkerJob,
  denial: HandInRefusal | undefined,
): Promise<Reply> {
  try {
    return (await propose(worker, job, denial)) ?? (await complete(worker, job));
  } catch (error) {
    const isOfTheWork = ["git_failed", "file_unreadable", "request_malformed", "request_too_large"];
    if (error instanceof WaybillError && isOfTheWork.includes(error.code))
      return { decision: "ERROR", text: printable(`It could not be handed in: ${error.message}`) };
    throw error;
  }
}
