import { formatJson } from "../protocol/canonical.ts";
import { printable, printableLines } from "../protocol/printable.ts";
import { explain, type Reason } from "../protocol/reasons.ts";
import { own } from "../protocol/values.ts";
import { toolOutputText } from "./call-text.ts";
import { keyArgument } from "./commands.ts";
import { EFFECT_NOUNS, FORGE_EFFECTS } from "./effect-types.ts";
import { ACTOR_NAMES, nextSteps, type Situation, type Step } from "./next-steps.ts";
import { type Result, resultOf } from "./result.ts";
import { partsOf } from "./unknown-text.ts";
import type {
  EffectAnswer,
  EffectView,
  OpenEffect,
  OperationView,
  Pins,
  Recorded,
  RefusalAnswer,
} from "./views.ts";

export { keyArgument };

/** Most callers know only the key. */
type Known = Situation | string | undefined;
const situationIn = (known: Known): Situation => (typeof known === "object" ? known : { key: known });

const describeStep = ({ who, text, isAlso }: Step, index: number) =>
  `    ${index === 0 ? "next" : isAlso ? "also" : "or"}${who === undefined ? "" : ` (${printable(who)})`}: ${printable(text)}`;

/** Each reason with who acts next and how, as inert text. `advice` stands in for the codes' own hints. */
export function describeReasons(reasons: readonly Reason[], known?: Known, advice?: string): string {
  const lines = reasons.flatMap((each) => {
    const steps =
      advice === undefined
        ? nextSteps(each, situationIn(known))
        : [{ who: ACTOR_NAMES.receiver, text: advice }];
    const { headline, printed } = partsOf(each);
    return [
      `  ${printable(each.code)}: ${printable(headline)}`,
      ...(printed ? [quoted(printed)] : []),
      ...steps.map(describeStep),
    ];
  });
  return lines.join("\n");
}

/** Git spells the deletion of a branch as a push of forty zeros. */
export const isDeletion = ({ commit = "" }: Pins) => /^0{40}$/.test(commit);

/** An effect's commit in a word, for a table or a timeline. */
export const shortCommit = ({ commit }: { commit?: string | undefined } = {}) =>
  commit && (isDeletion({ commit }) ? "deletion" : commit.slice(0, 12));

export function describeEffect({ action, pins }: { action: string; pins: Pins }): string {
  const { commit, remote, branch, tag, rewrite, expected_old = "" } = pins;
  if (commit === undefined) return printable(pins.number ? `${action} (#${pins.number})` : action);
  const [id, old] = [commit.slice(0, 12), expected_old.slice(0, 12)];
  if (tag !== undefined) return printable(`the tag ${tag} of ${id} on ${remote}`);
  if (isDeletion(pins)) return printable(`the deletion of ${remote}:${branch}, at ${old}`);
  return printable(`${id} on ${remote}:${branch}${rewrite ? `, in place of ${old}` : ""}`);
}

const OBSTACLES = {
  conflict: "which conflicts with its base",
  failed: "whose checks have failed",
  cancelled: "whose checks were cancelled",
  checks: "whose checks are running",
  draft: "which is a draft",
  partly_read: "some of whose checks or comments cannot be passed on: see waybill feedback",
  unreadable: "which the broker cannot read: see waybill remote check",
};

/** `12:checks` names the pull request, and what stands in its way. */
function describeMergeWait(given: string): string {
  const [number, cause = ""] = given.split(":");
  const which = number ? `pull request ${printable(number)}` : "its pull request";
  return [`the merge of ${which}`, own(OBSTACLES, cause)].filter(Boolean).join(", ");
}

/** All that the broker itself can have work wait for. Each is written with a colon, and then who or what it names. */
export const WAIT_KINDS = [
  "approval",
  "review",
  "merge",
  "answer",
  "dependency",
  "landing",
  "resume",
  "pause",
  "retry",
  "operator",
  "proposal",
] as const;
export type WaitKind = (typeof WAIT_KINDS)[number];

export const waitKindOf = (awaited = "") => WAIT_KINDS.find((kind) => awaited.startsWith(`${kind}:`));

/** A reason code as a clause, such as "the upstream refused the push". */
function describeFault(code: string): string {
  const meaning = explain(code)?.meaning.replace(/\.( .*)?$/s, "");
  return meaning ? meaning.charAt(0).toLowerCase() + meaning.slice(1) : printable(code);
}

/** `approval:owner` as "approval by owner". */
export function describeWait(awaited: string): string {
  const [, what = "", given = ""] = /^(\w+):(.*)$/s.exec(awaited) ?? [];
  const who = printable(given.replaceAll(",", what === "dependency" ? ", " : " or ")) || "somebody";
  const phrases: Record<WaitKind, string> = {
    approval: `approval by ${who}`,
    review: `review by ${who}`,
    merge: describeMergeWait(given),
    answer: `an answer from ${who}`,
    dependency: own(EFFECT_NOUNS, given) ? `its ${EFFECT_NOUNS[given]} to land` : `${who} to complete`,
    landing: `the landing of what is staged under ${who}`,
    resume: `the end of the hold by ${who}`,
    pause: `an operator to resume ${who}, which is paused`,
    retry: `another try (${describeFault(given)})`,
    operator: `an operator (${describeFault(given)})`,
    proposal: `${who} to try again after a refusal`,
  };
  return own(phrases, what) ?? (printable(awaited) || "its turn");
}

export function describeSummary(operation: OperationView): string {
  const { state, summary, waiting_for = "", held, receiver_revoked } = operation;
  if (state !== "waiting" || receiver_revoked || operation.need?.action === "mend") return summary;
  const isAlsoPaused = held?.agent !== undefined && !waiting_for.startsWith("pause:");
  return `waiting for ${describeWait(waiting_for)}${isAlsoPaused ? `; ${held.agent} is paused too` : ""}`;
}

/** The command that ends a hold, or an agent's pause. An agent's name needs no quoting. */
export const resumeCommand = ({ agent }: { agent?: string | undefined }) =>
  agent === undefined ? "waybill resume" : `waybill resume --agent ${agent}`;

/** Somebody's words, set off so that they cannot pass for the program's. */
export const quoted = (text: string) =>
  printableLines(text.replaceAll("\r\n", "\n").trimEnd()).replace(/^/gm, "  | ");

export function describeOutput(effect: EffectView | undefined): string[] {
  if (!effect?.output) return [];
  const { number, url } = effect.output;
  if (FORGE_EFFECTS.includes(effect.type))
    return [printable(number ? `Pull request ${number}: ${url}` : String(url))];
  return [quoted(toolOutputText(effect.output) ?? formatJson(effect.output))];
}

export const RESULT_HEADLINES: Record<Result, string> = {
  done: "Done",
  kept: "Kept",
  refused: "Refused",
  unknown: "Outcome unknown",
};

export const howToWithdraw = (key: string) =>
  `To withdraw it, a person runs: waybill deny --reason TEXT ${printable(keyArgument(key))}`;

function describeOpen(heading: string, effects: readonly OpenEffect[] = []): string[] {
  const lines = effects.map(({ key, waiting_for, ...effect }) => {
    const wait = waiting_for === undefined ? "" : `, waiting for ${describeWait(waiting_for)}`;
    // A key that the broker made up says nothing, so it does not lead.
    return /^w-[0-9a-f]{12}$/.test(key)
      ? `  ${describeEffect(effect)} (${key})${wait}`
      : `  ${printable(key)}: ${describeEffect(effect)}${wait}`;
  });
  return lines.length > 0 ? [heading, ...lines] : [];
}

/** The effects that a request bears on without being about them, as lines to follow its answer. */
export function describeSideEffects(answer: Pick<Recorded, "in_flight" | "landed" | "going_out">): string[] {
  return [
    ...describeOpen("This had landed already, and stays:", answer.landed),
    ...describeOpen(
      "This had been sent already, and may still land. If its outcome stays unknown, waybill status says how to settle it:",
      answer.in_flight,
    ),
    ...describeOpen(
      "This was approved earlier, and the broker sends it if every check still passes:",
      answer.going_out,
    ),
  ];
}

const OF_UNKNOWN_OUTCOME = ["effect_unconfirmed", "reconcile_too_early", "reconcile_needs_finding"];

/** What has been sent stays staged until its outcome is known, though it waits for nobody's approval. */
export const isKeptForResend = (
  { reasons = [] }: Partial<Pick<RefusalAnswer, "reasons">>,
  kept: OpenEffect,
) => kept.waiting_for === undefined && reasons.some(({ code }) => OF_UNKNOWN_OUTCOME.includes(code));

export function describeRefusal(answer: RefusalAnswer, known?: Known): string {
  const situation = situationIn(known);
  return [
    `${RESULT_HEADLINES[resultOf(answer)]}:`,
    describeReasons(answer.reasons, { ...situation, key: situation.key ?? answer.key }),
    ...describeOpen(
      "This stays approved, so the broker sends it if it turns out not to have happened:",
      answer.still_kept?.filter((kept) => isKeptForResend(answer, kept)),
    ),
    ...describeOpen(
      "What was staged before is still kept:",
      answer.still_kept?.filter((kept) => !isKeptForResend(answer, kept)),
    ),
  ].join("\n");
}

export function describeEffectAnswer(answer: EffectAnswer, known?: Known): string {
  if (answer.decision === "REJECT") return describeRefusal(answer, known);
  const { remote } = answer.effect.pins;
  const { key = answer.key, ...situation } = situationIn(known);
  const advice = answer.advice ? [printable(answer.advice)] : [];
  if (answer.decision === "EXECUTED")
    return [
      `Landed ${describeEffect(answer.effect)} (receipt ${answer.receipt}).`,
      ...describeOutput(answer.effect),
      ...advice,
    ].join("\n");
  const faults = answer.reasons.filter(({ state }) => state === "retryable");
  return [
    `Staged ${describeEffect(answer.effect)}: waiting for ${describeWait(answer.waiting_for)}.`,
    ...answer.reasons
      .filter(({ code }) => code === "review_required")
      .map(({ message }) => printable(`It needs a review, since ${message}.`)),
    ...(faults.length > 0 ? [describeReasons(faults, { remote, ...situation, key })] : []),
    `Do not retry. The broker keeps it, and will do it ${waitKindOf(answer.waiting_for) === "approval" ? "once it is approved" : "by itself when that wait is over"}.`,
    `To hear how it ends: waybill wait ${printable(keyArgument(key))}`,
    howToWithdraw(key),
    ...advice,
  ].join("\n");
}
