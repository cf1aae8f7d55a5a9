import { relative } from "node:path";

/** What `lacks` in needs.ts prints. */
export const NOTICE = /^Skipping tests that need (.+)\.$/gm;

/** Ends a run with the tests that were skipped for want of something, and how to get that. */
export class SkipReport {
  #missing = new Set();

  onUserConsoleLog({ content }) {
    for (const [, what] of content.matchAll(NOTICE)) this.#missing.add(what);
  }

  onTestRunEnd(modules) {
    const files = modules
      .map((module) => [relative(".", module.moduleId), [...module.children.allTests("skipped")].length])
      .filter(([, count]) => count > 0)
      .sort();
    if (files.length === 0 || this.#missing.size === 0) return;
    const lines = [
      "These files had tests that were skipped:",
      ...files.map(([file, count]) => `  ${file} (${count})`),
      "This machine lacks:",
      ...[...this.#missing].sort().map((what) => `  ${what}`),
      "Your package manager has the programs that name no script. As root on Debian, .ci/run installs them all.",
    ];
    process.stdout.write(`${lines.join("\n")}\n`);
  }
}
