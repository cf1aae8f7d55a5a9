import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/state-folder.ts",
    // Suites spend much of their time waiting for processes and timers.
    maxWorkers: availableParallelism() + 1,
    // Most suites start real brokers and real git, which a busy machine slows severalfold.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
