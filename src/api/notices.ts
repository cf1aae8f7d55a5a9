import { printable, printableLines } from "../protocol/printable.ts";
import type { Notice } from "./views.ts";
import { describeEffect, describeReasons, keyArgument } from "./wording.ts";

/** Somebody's words, set off so that they cannot pass for the program's. */
export const quoted = (text: string) =>
  printableLines(text.replaceAll("\r\n", "\n").trimEnd()).replace(/^/gm, "  | ");

const HEADLINES: Record<Notice["kind"], string> = {
  executed: "Landed",
  verified: "Verified",
  answered: "Answered",
  amended: "The terms were amended",
  refused: "Refused",
  denied: "Sent back",
  unknown: "Outcome unknown",
  failed: "Failed",
  artifact_requested: "The result is wanted",
  released: "The claim was released",
  cancelled: "Cancelled",
};

export function describeNotice(notice: Notice, key: string): string {
  return [...(notice.earlier ?? []), notice].map((news) => describeNews(news, key)).join("\n");
}

function describeNews({ kind, by, text, reasons, effect }: Omit<Notice, "receipt">, key: string): string {
  const headline = [HEADLINES[kind], effect && describeEffect(effect), by && `by ${printable(by)}`]
    .filter(Boolean)
    .join(" ");
  const advice =
    kind === "denied" && effect
      ? `Act on their reason, then propose it again: \`waybill propose ${keyArgument(key)} ${keyArgument(effect.action)}\`.`
      : undefined;
  const details = [text && quoted(text), reasons && describeReasons(reasons, key, advice)].filter(Boolean);
  return [`${headline}${details.length > 0 ? ":" : "."}`, ...details].join("\n");
}
