import { join } from "node:path";
import { pushOf, tagsOf } from "../../api/brief.ts";
import { FORGE_EFFECTS, GIT_PUSH, GIT_TAG } from "../../api/effect-types.ts";
import type { Brief } from "../../api/views.ts";
import { quoted } from "../../api/wording.ts";
import type { Client } from "../../client/client.ts";
import { TASK_FILE } from "../../client/compose.ts";
import { parseExpectation } from "../../lifecycle/expectation.ts";
import { describeTask } from "../../mcp/common-tools.ts";
import { describeTerms, linesOf } from "../../mcp/plan.ts";
import { filesFolderOf } from "../../mcp/workplace.ts";
import { printable } from "../../protocol/printable.ts";
import type { RunNotes } from "./notes.ts";

/** In place of the wall's usual briefing, which tells an agent to push and to wait. */
export const WORKER_BRIEFING = `# Working for Waybill

Nobody is watching this session. A worker gave you the task, and hands in your work when you end your turn.
Do not push unless the task says to, and do not wait for a review or an answer. If a host is blocked, say so in your last message.
If the task has a pull request, \`gh\` reads this repository's issues, pull requests and checks; \`gh help\` lists how.
`;

/** The remote that a claim's clone is of, if it has one. */
export const remoteOf = (brief: Brief) => (pushOf(brief) ?? tagsOf(brief)[0])?.params.remote;

export const promptFileOf = (dir: string) => join(dir, ".git", "waybill-prompt.md");

/** Beside a push, a result that is handed in must stay out of the commits. */
export const resultsFolderOf = (brief: Brief, dir: string) => (remoteOf(brief) ? filesFolderOf(dir) : dir);

/** Each run is a new conversation, so it is told all that it must remember. */
function describeHistory({ said = [], words, feedback = "", fault }: RunNotes): string {
  const earlier = said.filter((text) => !feedback.includes(text));
  if (earlier.length === 0 && !feedback && !fault) return "";
  return linesOf(
    "\nYour earlier work is still in the folder.",
    earlier.length > 0 && `This still holds:\n${earlier.join("\n")}`,
    words && `You said last:\n${quoted(words)}`,
    "Since then:",
    feedback,
    fault,
  );
}

export async function promptFor(client: Client, brief: Brief, dir: string, notes: RunNotes): Promise<string> {
  const outcome = parseExpectation(brief.expected_artifact);
  return linesOf(
    describeTerms(brief),
    await describeTask(client, brief),
    `Work in the current folder. ${TASK_FILE} and the attachments are in .git/waybill.`,
    tagsOf(brief).length > 0
      ? `${pushOf(brief) ? "Commit, and run git push. Then make" : "Make"} the tag, and run: git push origin TAG. A push that is staged exits 1, and needs no more of you.`
      : pushOf(brief) &&
          "When you exit with 0, your changes are committed and proposed for you. Do not push.",
    brief.effects.some(({ type }) => ![GIT_PUSH, GIT_TAG, ...FORGE_EFFECTS].includes(type)) &&
      'Propose each action that is not a push with: waybill propose "$WAYBILL_KEY" ACTION --param NAME=TEXT',
    outcome.kind === "file" &&
      printable(`Write the result to ${join(resultsFolderOf(brief, dir), outcome.path)}.`),
    'If you need a decision, run: waybill ask "$WAYBILL_KEY" QUESTION, and exit. You are run again with the answer.',
    "A person reads your last message with your work. Say what you did, what you checked, and what you could not do.",
    describeHistory(notes),
  ).concat("\n");
}
