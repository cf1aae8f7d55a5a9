import { printable } from "../protocol/printable.ts";
import { explain, type Reason } from "../protocol/reasons.ts";
import type { EffectAnswer, OperationView, Pins } from "./views.ts";

/** A key as one argument of a pasted command, which neither the shell nor the option parser will act on. */
export function keyArgument(key: string): string {
  const word = /^[\w@%+:,./-]+$/.test(key) ? key : `'${key.replaceAll("'", String.raw`'\''`)}'`;
  return key.startsWith("-") ? `-- ${word}` : word;
}

/** Each reason with who acts next and how, as inert text. `advice` stands in for the codes' own hints. */
export function describeReasons(reasons: readonly Reason[], key?: string, advice?: string): string {
  const described = reasons.map(({ code, message }) => {
    const entry = explain(code);
    const hint =
      advice ?? (key === undefined ? entry?.hint : entry?.hint.replace(/\bKEY\b/g, () => keyArgument(key)));
    const next = entry && hint ? `\n    next (${entry.actor}): ${printable(hint)}` : "";
    return `  ${printable(code)}: ${printable(message)}${next}`;
  });
  return described.join("\n");
}

export function describeEffect({ action, pins }: { action: string; pins: Pins }): string {
  const { commit, remote, branch } = pins;
  return printable(commit === undefined ? action : `${commit.slice(0, 12)} on ${remote}:${branch}`);
}

/** `approval:owner` as "approval by owner". */
export function describeWait(awaited: string): string {
  const [, what, who = ""] = /^(approval|review|answer|dependency):(.*)$/s.exec(awaited) ?? [];
  if (what === undefined) return printable(awaited);
  if (what === "dependency") return `${printable(who.replaceAll(",", ", "))} to complete`;
  return `${what === "answer" ? "an answer from" : `${what} by`} ${printable(who.replaceAll(",", " or ")) || "somebody"}`;
}

export function describeSummary({ state, summary, waiting_for = "" }: OperationView): string {
  return state === "waiting" ? `waiting for ${describeWait(waiting_for)}` : summary;
}

export function describeEffectAnswer(answer: EffectAnswer, key: string): string {
  const advice = "advice" in answer && answer.advice ? [printable(answer.advice)] : [];
  switch (answer.decision) {
    case "EXECUTED":
      return [`Landed ${describeEffect(answer.effect)} (receipt ${answer.receipt}).`, ...advice].join("\n");
    case "STAGED":
      return [
        `Staged ${describeEffect(answer.effect)}: waiting for ${describeWait(answer.waiting_for)}.`,
        "Do not retry. The broker keeps it, and performs it once that has come.",
        `To hear how it ends: waybill wait ${printable(keyArgument(key))}`,
        ...advice,
      ].join("\n");
    default:
      return `${answer.state === "unknown" ? "Outcome unknown" : "Refused"}:\n${describeReasons(answer.reasons, key)}`;
  }
}
