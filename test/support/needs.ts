// Tests that need an outside program or outside data skip without it, and skip-report.ts lists them at the end.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { TestRunner } from "vitest";

export const isOnPath = (program: string) =>
  (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, program)));

/** Whether to skip. With CI set nothing is skipped, so what is missing fails the test. */
export function lacks(what: string, isPresent = existsSync(what)) {
  if (isPresent || process.env.CI) return false;
  console.warn(`Skipping tests that need ${what}.`);
  return true;
}

/** Skips the test that is running, unless the program is installed. */
export function needs(program: string) {
  if (lacks(program, isOnPath(program))) TestRunner.getCurrentTest()?.context.skip();
}
