import type { CHECKS } from "../../../src/checker/examine.ts";

export const QUESTIONS: Record<(typeof CHECKS)[number], string> = {
  structure: "Is every required field there?",
  identity: "Did a known sender sign exactly this?",
  duplicates: "Is its key free, with no claim on it?",
  freshness: "Is it still in date?",
  authority: "Is the plan within policy, and approved?",
  artifacts: "Are its inputs the files that were pinned?",
  evidence: "Is its evidence there, word for word?",
};

/** The packets in examples/, each with text from the line to look at. */
// biome-ignore format: a table reads best with a row to a line
export const PRESETS: { name: string; file: string; mark?: string }[] = [
  { name: "Valid", file: "valid" },
  { name: "No purpose", file: "1-structure" },
  { name: "Scope widened", file: "2-identity", mark: '"**"' },
  { name: "Waits for itself", file: "3-duplicates", mark: '      "example-3-duplicates"' },
  { name: "Expired", file: "4-freshness", mark: '"expires_at"' },
  { name: "Unapproved push", file: "5-authority", mark: '"tool": "git_push"' },
  { name: "Stale input", file: "6-artifacts", mark: '"task.md"' },
  { name: "Misquoted", file: "7-evidence", mark: '"verbatim":' },
];
