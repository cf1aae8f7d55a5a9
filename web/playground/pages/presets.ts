import type { CHECKS } from "../../../src/checker/examine.ts";

export const QUESTIONS: Record<(typeof CHECKS)[number], string> = {
  structure: "Does the packet have every required field?",
  identity: "Did a known sender sign exactly this packet?",
  duplicates: "Is the task unclaimed, unfinished and free to start?",
  freshness: "Is there still time before the packet expires?",
  authority: "Is the plan allowed, and approved where it needs to be?",
  artifacts: "Are the input files unchanged since it was signed?",
  evidence: "Does it quote its sources word for word?",
};

/** The packets in examples/, each with text from the line to look at. */
// biome-ignore format: a table reads best with a row to a line
export const PRESETS: { name: string; file: string; mark?: string }[] = [
  { name: "Valid", file: "valid" },
  { name: "No purpose", file: "1-structure" },
  { name: "Edited after signing", file: "2-identity", mark: '"**"' },
  { name: "Waits for itself", file: "3-duplicates", mark: '      "example-3-duplicates"' },
  { name: "Expired", file: "4-freshness", mark: '"expires_at"' },
  { name: "Unapproved push", file: "5-authority", mark: '"tool": "git_push"' },
  { name: "Changed input", file: "6-artifacts", mark: '"task.md"' },
  { name: "Misquoted", file: "7-evidence", mark: '"verbatim":' },
];
