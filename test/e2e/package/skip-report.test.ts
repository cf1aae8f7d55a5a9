import { expect, test } from "vitest";
import { runProgram } from "../setup/support.ts";

test("without its outside data a suite passes, and the run ends by saying what it skipped", async () => {
  const vitest = [
    process.execPath,
    "node_modules/vitest/vitest.mjs",
    "run",
    "test/checker/conformance.test.ts",
  ];
  const { code, stdout } = await runProgram(vitest, { cwd: process.cwd(), env: { PATH: process.env.PATH } });
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /skipped:\n {2}test\/checker\/conformance.test.ts \(\d+\)\nThis machine lacks:\n.*set WAYBILL_CONFORMANCE.*\n.*\.ci\/run.*\n$/,
  );
});
