import type { Verdict } from "../../../src/checker/verdict.ts";
import type { Completed, Holding, Released } from "../../../src/embedded/rules.ts";
import type { Refusal } from "../../../src/protocol/reasons.ts";
import { memoryStore } from "../../../src/store/memory.ts";
import { sequence } from "../../../src/store/sequencer.ts";
import type { Sequencer } from "../../../src/store/types.ts";
import { type Checked, check, complete, type Papers, release } from "./desk.ts";

type Step = "claimed" | "completed" | "released";

/** A ledger, and what came of the last thing that was done to it. */
export interface Sitting {
  ledger: Sequencer;
  result: Step | "passed" | "refused";
  answer: Verdict | Completed | Released | Refusal;
  /** The last run of the seven checks. Completing and releasing run none. */
  checked: Checked;
  held?: { holding: Holding; step: Step } | undefined;
}

export interface Press {
  what: "reset" | "check" | "claim" | "complete" | "release";
  papers: Papers;
}

async function afterChecks(
  { ledger, held }: Pick<Sitting, "ledger" | "held">,
  papers: Papers,
  claim: boolean,
): Promise<Sitting> {
  const checked = await check(ledger, papers, { claim });
  const { verdict: answer, holding } = checked;
  if (holding) return { ledger, checked, answer, result: "claimed", held: { holding, step: "claimed" } };
  return { ledger, checked, answer, result: answer.decision === "ACCEPT" ? "passed" : "refused", held };
}

export const newSitting = async (papers: Papers) =>
  afterChecks({ ledger: await sequence(memoryStore()) }, papers, false);

export async function afterPress(sitting: Sitting, { what, papers }: Press): Promise<Sitting> {
  if (what === "reset") return newSitting(papers);
  if (what === "check" || what === "claim") return afterChecks(sitting, papers, what === "claim");
  const { ledger, held } = sitting;
  // The second press of a double click finds the claim already ended.
  if (held?.step !== "claimed") return sitting;
  const answer = await (what === "complete" ? complete : release)(ledger, held.holding);
  if (answer.decision === "REJECT")
    return { ...sitting, answer, result: "refused", checked: { verdict: answer, findings: {} } };
  const step = what === "complete" ? "completed" : "released";
  return { ...sitting, answer, result: step, held: { ...held, step } };
}
