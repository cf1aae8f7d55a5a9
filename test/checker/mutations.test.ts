import fc from "fast-check";
import { expect, test } from "vitest";
import { canonical, check, explain, openLedger, parseJson, signHandoff } from "../../src/index.ts";
import { runs } from "../protocol/runs.ts";
import {
  approvalBy,
  approved,
  edited,
  NOW,
  packetWith,
  registryWith,
  signerOf,
  workspace,
} from "../support/packets.ts";

const packet = packetWith({
  ...approved(approvalBy("owner", { expires_at: "2031-01-01T00:00Z" })),
  depends_on: ["k-0"],
  "planned_actions.0.est_usd": 0.5,
});
const registry = registryWith({
  allowed_tools: ["git_push"],
  trusted_approvers: ["owner"],
  budget: { usd: 5 },
  verify_evidence: true,
  exclusive_paths: true,
  defaults: { owned_paths: ["src/**"], expires_at: "2031-01-01T00:00Z", budget: { usd: 1 } },
});

function pathsIn(value, prefix = "") {
  if (typeof value !== "object" || value === null) return [];
  return Object.keys(value).flatMap((key) => [prefix + key, ...pathsIn(value[key], `${prefix + key}.`)]);
}

const ODD = [undefined, null, "", 0, -1, true, [], {}, [null], [[]], "__proto__", "\0", 10n ** 400n, 1e308];
const replacement = fc.oneof(
  fc.constantFrom(...ODD, { toString: 1 }, [{ toString: 1 }], { length: 5 }),
  fc.jsonValue({ maxDepth: 2, stringUnit: "binary" }),
);

/** Deepest first, so that no edit takes away the place of a later one. */
const mutationsOf = (original) =>
  fc
    .array(fc.tuple(fc.constantFrom(...pathsIn(original)), replacement), { minLength: 1, maxLength: 3 })
    .map((edits) => edited(original, Object.fromEntries(edits.toSorted(([a], [b]) => b.length - a.length))));

const asText = (value) =>
  JSON.stringify(value, (_key, item) => (typeof item === "bigint" ? `#${item}` : item)).replace(
    /"#(\d+)"/g,
    "$1",
  );

function expectVerdict(verdict) {
  expect(["ACCEPT", "REJECT"]).toContain(verdict.decision);
  if (verdict.decision === "ACCEPT") return;
  expect(verdict.state).toBe(verdict.reasons[0].state);
  for (const { code } of verdict.reasons) expect(explain(code)).toBeDefined();
}

test("the originals are accepted", () => {
  expect(check(packet, { registry, workspace, now: NOW }).decision).toBe("ACCEPT");
});

test("any change to a packet gets a verdict, and no change to its handoff is accepted", () => {
  const property = fc.property(mutationsOf(packet), (changed) => {
    const text = asText(changed);
    const verdict = check(text, { registry, workspace, now: NOW });
    expectVerdict(verdict);
    if (verdict.decision === "ACCEPT")
      expect(canonical(JSON.parse(text).handoff)).toBe(canonical(packet.handoff));
  });
  fc.assert(property, runs(1000));
});

test("any change to a registry gets a verdict", () => {
  const property = fc.property(mutationsOf(registry), (changed) => {
    expectVerdict(check(packet, { registry: asText(changed), workspace, now: NOW }));
  });
  fc.assert(property, runs(1000));
});

test("any handoff that its sender signs gets an answer from the ledger", async () => {
  const ledger = await openLedger(undefined, { clock: () => NOW });
  const property = fc.asyncProperty(mutationsOf(packet.handoff), async (changed) => {
    const handoff = parseJson(asText(changed));
    const signed = signHandoff(handoff, signerOf("planner"));
    expectVerdict(await ledger.claim(signed, { registry, workspace }));
    expect((await ledger.complete(signed)).decision).toMatch(/COMPLETED|REJECT/);
    expect((await ledger.release(signed, { force: true })).decision).toMatch(/RELEASED|REJECT/);
  });
  await fc.assert(property, runs(500));
  await ledger.close();
});
