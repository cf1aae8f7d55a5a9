import type { OperationDetail } from "../api/views.ts";
import { describeEffect, describeReasons, describeWait, howToWithdraw } from "../api/wording.ts";
import { git, tryGit } from "../client/git.ts";
import { printableLines } from "../protocol/printable.ts";
import { type ReasonCode, reason, refusal } from "../protocol/reasons.ts";
import { codesOf, type Desk, type Reply, refusalReply } from "./tool.ts";
import type { PushSource } from "./workplace.ts";

const LONGEST_OUTPUT = 8000;
const NO_CONNECTION = /^(fatal: (unable to access|the remote end hung up)|error: RPC failed)/m;

/** The broker's words where git relayed any. Git refuses some pushes by itself, without asking. */
function refusalIn(key: string, isOk: boolean, output: string): Pick<Reply, "text" | "codes"> {
  const own = (code: ReasonCode, message: string) => ({
    text: `Refused:\n${describeReasons([reason(code, message)], key)}`,
    codes: [code],
  });
  if (isOk) return own("no_change", "there is no new commit to push");
  if (output.includes("! [rejected]"))
    return own("non_fast_forward", "the branch has commits that HEAD lacks");
  const relayed = output.match(/(?<=^remote: ).*\S/gm)?.join("\n");
  const text = printableLines(relayed ?? output.trim().slice(-LONGEST_OUTPUT));
  // A hook has stopped it, most likely. That is the agent's to mend, and nothing that the broker refused.
  if (relayed === undefined && !NO_CONNECTION.test(output)) return { text, codes: [] };
  return { text, codes: text.match(/(?<=^ {2})[a-z_]+(?=:)/gm) ?? ["git_failed"] };
}

/** Pushes the checkout's HEAD. What became of it is read from the broker, since git exits 0 when it sends nothing. */
export async function pushHead(
  desk: Pick<Desk, "call">,
  key: string,
  { dir, remote, branch }: PushSource,
  { replaces = false } = {},
): Promise<{ reply: Reply; operation: OperationDetail }> {
  const commit = await git(dir, ["rev-parse", "--verify", "HEAD"]);
  const force = replaces ? [`--force-with-lease=refs/heads/${branch}`] : [];
  const args = ["push", "--no-follow-tags", ...force, "--", remote, `${commit}:refs/heads/${branch}`];
  const { isOk, stdout, stderr } = await tryGit(dir, args);
  const operation = await desk.call("show", { key });
  const tries = operation.brief?.effects.filter(({ pins }) => pins?.commit === commit && !pins.tag) ?? [];
  const effect = tries.find(({ state }) => state !== "executed") ?? tries.at(-1);
  const name = effect?.pins && describeEffect({ action: effect.action, pins: effect.pins });
  // The ledger says that it landed once. Only git's success says that the branch is still there.
  if (effect?.state === "executed" && isOk)
    return { operation, reply: { decision: "EXECUTED", result: "done", text: `Landed ${name}.` } };
  if (effect?.state === "staged") {
    const text = `Staged ${name}: waiting for ${describeWait(operation.waiting_for ?? "")}. It has not landed.\n${howToWithdraw(key)}`;
    const codes = codesOf(operation.staged?.find(({ action }) => action === effect.action)?.lacks);
    return { operation, reply: { decision: "STAGED", result: "kept", text, codes } };
  }
  if (effect?.state === "unknown") {
    const reasons = [reason("effect_unconfirmed", `${name} has been sent, and not yet seen`)];
    return { operation, reply: refusalReply({ ...refusal(reasons), key }) };
  }
  return {
    operation,
    reply: { decision: "REJECT", result: "refused", ...refusalIn(key, isOk, `${stdout}\n${stderr}`) },
  };
}
