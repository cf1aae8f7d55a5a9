import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ChainCheck } from "../../../src/broker/queries/chain-check.ts";
import { builtinCrypto } from "../../../src/node/crypto.ts";
import { edit, extend, first, headOf, keyFileOf } from "../../ledger/verify-chains.ts";
import { scratch } from "../../support/cli.ts";

const chain = extend([], 5);

test.each([
  ["an edit", edit(chain, 3), { code: "signature_invalid", seq: 3 }],
  ["a lost receipt", chain.toSpliced(1, 1), { code: "seq_unexpected", seq: 2 }],
  ["a lost end", chain.slice(0, 3), { code: "chain_cut", seq: 4 }],
])("checking again finds %s, and says when it began", async (_, damaged, problem) => {
  const keyFile = join(scratch(), "key.json");
  writeFileSync(keyFile, JSON.stringify(keyFileOf(first)));
  let [lines, now] = [chain, 0];
  const ledger = {
    now: () => now,
    head: async () => headOf(chain),
    receipts: async ({ after }) =>
      lines.map((line) => ({ seq: JSON.parse(line).seq, line })).filter(({ seq }) => seq > after),
  };
  const check = new ChainCheck({ ledger, home: { path: () => keyFile }, crypto: builtinCrypto });
  const sound = { verified: 5, problem: null, checked_at: "1970-01-01T00:00:00.000Z" };
  expect(await check.status()).toMatchObject(sound);
  [lines, now] = [damaged, 1000];
  expect(await check.status()).toMatchObject(sound);
  expect(await check.again()).toMatchObject({ problem, checked_at: "1970-01-01T00:00:01.000Z" });
});
