import type { CHECKS } from "../../../src/checker/examine.ts";

export const QUESTIONS: Record<(typeof CHECKS)[number], string> = {
  structure: "Does the packet have every required field?",
  identity: "Did a known sender sign exactly this packet?",
  duplicates: "Is the task unclaimed, unfinished and free to start?",
  freshness: "Is there still time before the packet expires?",
  authority: "Is the plan allowed, and has a person approved it?",
  artifacts: "Are the input files unchanged since it was signed?",
  evidence: "Are its quotations marked as word for word?",
};

/** The packets in examples/, each with text from the line to look at, and what is wrong with it. */
// biome-ignore format: a table reads best with a row to a line
export const PRESETS: { name: string; file: string; mark?: string; wrong?: string }[] = [
  { name: "Valid", file: "valid" },
  { name: "No purpose", file: "1-structure", wrong: "The packet does not say what the task is for." },
  { name: "Edited after signing", file: "2-identity", mark: '"**"', wrong: "After the packet was signed, somebody added a line that lets the agent change any file." },
  { name: "Waits for itself", file: "3-duplicates", mark: '      "example-3-duplicates"', wrong: "The task is set to wait for itself, so it could never start." },
  { name: "Expired", file: "4-freshness", mark: '"expires_at"', wrong: "The packet expired in 2020." },
  { name: "Unapproved push", file: "5-authority", mark: '"tool": "git_push"', wrong: "The plan includes a push, and no person has approved it." },
  { name: "Changed input", file: "6-artifacts", mark: '"task.md"', wrong: "The packet was written for another version of task.md." },
  { name: "Misquoted", file: "7-evidence", mark: '"verbatim":', wrong: "The packet admits that its quotation of the request is not word for word." },
];
