import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { scratch, waybill } from "../support/cli.ts";

test.each([
  [
    "push",
    [
      /could not read Username/,
      /path_outside_scope/,
      /Landed/,
      /idempotency_key_reserved/,
      /non_fast_forward/,
      /Verified \d+ receipts[\s\S]*Broken at receipt/,
    ],
  ],
  ["race", [/Claimed red[\s\S]*idempotency_key_reserved/, /Landed[\s\S]*non_fast_forward/]],
  [
    "restarts",
    [
      /SIGKILL[\s\S]*failed_outcome[\s\S]*orphaned[\s\S]*waiting[\s\S]*verified/,
      /Attempt 2[\s\S]*now verified/,
    ],
  ],
])("the %s demo shows what it promises, and leaves nothing behind", async (name, sights) => {
  const temporary = scratch();
  const { code, stdout, stderr } = await waybill(["demo", name], { env: { TMPDIR: temporary } });
  expect([code, stderr]).toEqual([0, ""]);
  for (const sight of sights) expect(stdout).toMatch(sight);
  expect(readdirSync(temporary)).toEqual([]);
});
