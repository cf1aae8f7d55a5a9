// Takes what a run left to the broker, in the runner.
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { pushOf } from "../../api/brief.ts";
import { GIT_PUSH } from "../../api/effect-types.ts";
import type { Brief } from "../../api/views.ts";
import type { Client } from "../../client/client.ts";
import type { Attachment } from "../../client/compose.ts";
import { git, gitFields, tryGit } from "../../client/git.ts";
import { encodeFiles } from "../../client/send.ts";
import { headOf, shownName, stageAll } from "../../client/work-tree.ts";
import { parseExpectation } from "../../lifecycle/expectation.ts";
import { owedEffects } from "../../mcp/plan.ts";
import { pushHead } from "../../mcp/push.ts";
import { refusalReply } from "../../mcp/tool.ts";
import { readBytes } from "../../node/files.ts";
import { resolveInside } from "../../node/workspace.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { commitWork, unsentCommits, wakeIndex } from "./commit.ts";
import type { AnswerTo, DeniedCommit, Orders, RunnerSetup } from "./orders.ts";
import { remoteOf, resultsFolderOf } from "./prompt.ts";
import { assertNothingAside, fastForwardedHead } from "./unchanged.ts";

const OF_THE_WORK = [
  "git_failed",
  "git_overdue",
  "file_unreadable",
  "request_malformed",
  "request_too_large",
];

/** What the agent is to hear of an error. One that is not about its work is thrown again. */
function faultIn(error: unknown): string {
  if (!(error instanceof WaybillError && OF_THE_WORK.includes(error.code))) throw error;
  return printable(`It could not be handed in: ${error.message}`).slice(0, 16_000);
}

async function writtenIn(dir: string): Promise<string[]> {
  await wakeIndex(dir);
  await stageAll(dir);
  const names = await gitFields(dir, ["ls-files", "-z"]);
  const odd = names.find((name) => Buffer.from(shownName(name)).toString("latin1") !== name);
  if (odd) throw new WaybillError("file_unreadable", `the name of ${shownName(odd)} is not UTF-8; rename it`);
  return names.map(shownName);
}

/** The expected file; or, with no push and no such file, all that the command wrote. No link leads out of the folder. */
async function resultsOf(dir: string, brief: Brief): Promise<Attachment[]> {
  const outcome = parseExpectation(brief.expected_artifact);
  const paths = outcome.kind === "file" ? [outcome.path] : remoteOf(brief) ? [] : await writtenIn(dir);
  return paths.flatMap((path) => {
    const places = [resultsFolderOf(brief, dir), dir].map((folder) => resolveInside(folder, path));
    const file = places.find((place) => place !== undefined && existsSync(place) && statSync(place).isFile());
    return file === undefined ? [] : [{ path, content: readBytes(file, "the result") }];
  });
}

/** After the last push, a change is still pushed so that its refusal is heard, unless it may be the expected file. */
function isForPushing(brief: Brief): boolean {
  const push = pushOf(brief);
  return (
    push !== undefined &&
    (push.state !== "executed" || parseExpectation(brief.expected_artifact).kind !== "file")
  );
}

export async function commit({ dir }: RunnerSetup, brief: Brief): Promise<AnswerTo<"commit">> {
  try {
    if (isForPushing(brief)) await commitWork(dir, brief);
    return { head: await headOf(dir) };
  } catch (error) {
    return { fault: faultIn(error) };
  }
}

/** The agent has rebased or amended what it had landed. Whether it may is the broker's to say. */
async function replacesLanded(dir: string, { effects }: Brief, branch: string): Promise<boolean> {
  const landed = effects.findLast(
    ({ type, state, pins }) => type === GIT_PUSH && state === "executed" && pins?.branch === branch,
  );
  const commit = landed?.pins?.commit;
  return (
    commit !== undefined && (await tryGit(dir, ["merge-base", "--is-ancestor", commit, "HEAD"])).code === 1
  );
}

async function propose(
  client: Client,
  { key, dir }: RunnerSetup,
  brief: Brief,
  denial: DeniedCommit | undefined,
) {
  if (!isForPushing(brief)) return undefined;
  const head = (await unsentCommits(dir, brief)).at(-1)?.[0] ?? (await fastForwardedHead(dir, brief));
  if (head === undefined) return undefined;
  if (head === denial?.commit)
    return { decision: "REJECT", codes: ["approval_denied"], text: `Nothing has changed.\n${denial.text}` };
  const branch = String(pushOf(brief)?.params.branch);
  // Behind a wall, Git LFS cannot install the hook that would do this.
  if (existsSync(join(dir, ".git", "lfs", "objects"))) await git(dir, ["lfs", "push", "origin", head]);
  const replaces = await replacesLanded(dir, brief, branch);
  return { ...(await pushHead(client, key, { dir, remote: "origin", branch }, { replaces })).reply, head };
}

async function complete(
  client: Client,
  { key, token, dir }: RunnerSetup,
  { brief, deniedTools, stopsIfUntouched }: Orders["handIn"],
) {
  const files = encodeFiles(await resultsOf(dir, brief));
  const isUntouched = owedEffects(brief).length > 0 && brief.effects.every(({ state }) => state === "open");
  if (isUntouched && pushOf(brief)) await assertNothingAside(dir);
  if (deniedTools && (isUntouched || (files.length === 0 && brief.effects.length === 0))) {
    const text = `Nothing was done, and the agent's own settings denied it: ${deniedTools}. Allow that there first.`;
    return { decision: "ASK", text };
  }
  if (isUntouched && stopsIfUntouched) return { decision: "UNTOUCHED", text: "" };
  const answer = await client.call("complete", { key, claim_token: token, files, no_change: isUntouched });
  if (answer.decision === "REJECT") return refusalReply(answer);
  return {
    decision: answer.decision,
    text: isUntouched ? "Reported that nothing changed." : "Reported complete.",
  };
}

/** Pushes the commits if there are new ones, and otherwise reports completion. */
export async function handIn(
  client: Client,
  setup: RunnerSetup,
  order: Orders["handIn"],
): Promise<AnswerTo<"handIn">> {
  try {
    const reply =
      (await propose(client, setup, order.brief, order.denial)) ?? (await complete(client, setup, order));
    return { ...reply, text: reply.text.slice(0, 32_000) };
  } catch (error) {
    return { decision: "ERROR", text: faultIn(error) };
  }
}
