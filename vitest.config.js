import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { NOTICE, SkipReport } from "./test/support/skip-report.ts";

export default defineConfig({
  test: {
    // A worker is loaded by Node itself, which cannot read TypeScript, so the sources start the built ones.
    alias: { "../node/thread.ts": fileURLToPath(new URL("dist/node/thread.js", import.meta.url)) },
    include: ["test/**/*.test.ts"],
    reporters: ["default", new SkipReport()],
    // The report at the end says each of these once.
    onConsoleLog: (text) => text.replace(NOTICE, "").trim() !== "",
    globalSetup: "test/support/state-folder.ts",
    // Suites spend much of their time waiting for processes and timers.
    maxWorkers: availableParallelism() + 1,
    // Most suites start real brokers and real git, which a busy machine slows severalfold.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
