import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { p256 } from "@noble/curves/nist.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { builtinCrypto } from "../../../src/node/crypto.ts";
import { memoryStore } from "../../../src/store/memory.ts";
import { sequence } from "../../../src/store/sequencer.ts";
import { browserCrypto } from "../../../web/playground/engine/crypto.ts";
import { check, signedAgain } from "../../../web/playground/engine/desk.ts";
import { examplePacket, REGISTRY, WORKSPACE } from "../../../web/playground/engine/examples.ts";
import { Race } from "../../../web/playground/engine/race.ts";
import { isPossible, MOVES, STORY, sceneOf, storyReceipts } from "../../../web/playground/engine/story.ts";
import { titleOf, UNNAMED } from "../../../web/playground/pages/receipt-words.ts";
import { runs } from "../../protocol/runs.ts";
import { codesOf } from "../../support/packets.ts";

async function play(...moves) {
  const race = await Race.open();
  const turns = [];
  for (const move of [MOVES.send, ...moves]) turns.push(...(await move(race)));
  const answers = turns
    .slice(1)
    .map(({ answer }) => (answer?.decision === "REJECT" ? answer.reasons[0].code : answer?.decision));
  const scene = await sceneOf(race);
  return { answers, state: scene.status.state, authors: scene.commits.slice(1).map(({ author }) => author) };
}

const APPROVED = [MOVES.B.claim, MOVES.B.push, MOVES.approve];

test("the story ends as its lessons say", async () => {
  expect(await play(...STORY.map(({ move }) => move))).toEqual({
    answers: [
      "ACCEPT",
      "idempotency_key_reserved",
      "claim_token_invalid",
      "path_outside_scope",
      "STAGED",
      "RECORDED",
      "INTENDED",
      "EXECUTED",
      "duplicate_idempotency_key",
    ],
    state: "verified",
    authors: ["Agent A"],
  });
});

test.each([
  ["the branch moves after the approval", [MOVES.interfere, MOVES.checkAgain], "non_fast_forward", ["owner"]],
  [
    "the branch moves after the intent",
    [MOVES.checkAgain, MOVES.interfere, MOVES.perform],
    "non_fast_forward",
    ["owner"],
  ],
  ["another commit is pushed after the approval", [MOVES.B.push, MOVES.checkAgain], "STAGED", []],
  [
    "another commit is pushed after the first landed",
    [MOVES.checkAgain, MOVES.perform, MOVES.B.push],
    "effect_already_executed",
    ["Agent B"],
  ],
])("nothing unapproved lands when %s", async (_name, moves, last, authors) => {
  const played = await play(...APPROVED, ...moves);
  expect([played.answers.at(-1), played.authors]).toEqual([last, authors]);
});

test("free play never throws, and lands at most one commit, which the owner approved", async () => {
  const { A, B, approve, checkAgain, perform, interfere } = MOVES;
  const anyMove = fc.constantFrom(
    ...Object.values(A),
    ...Object.values(B),
    approve,
    checkAgain,
    perform,
    interfere,
  );
  let landings = 0;
  const property = fc.asyncProperty(fc.array(anyMove, { minLength: 5, maxLength: 5 }), async (extras) => {
    const race = await Race.open();
    await MOVES.send(race);
    const approved = [];
    for (const move of [...APPROVED, checkAgain, perform].flatMap((each, index) => [each, extras[index]])) {
      const scene = await sceneOf(race);
      if (!isPossible(move, scene)) continue;
      if (move === approve) approved.push(scene.stage.pins.commit);
      await move(race);
    }
    const landed = race.branch.commits.filter(({ author }) => author !== "owner").map(({ id }) => id);
    expect(landed.length).toBeLessThan(2);
    expect(approved).toEqual(expect.arrayContaining(landed));
    landings += landed.length;
  });
  await fc.assert(property, runs(15));
  expect(landings).toBeGreaterThan(0);
});

test("every receipt of the story has a title of its own", async () => {
  const titles = (await storyReceipts()).map(titleOf);
  expect([new Set(titles).size, titles.includes(UNNAMED)]).toEqual([titles.length, false]);
});

test("signing an example again changes no byte of it", () => {
  expect(signedAgain(examplePacket("valid"))).toBe(examplePacket("valid"));
});

test.each([
  ["./notes/../task.md", []],
  ["../task.md", ["artifact_path_escapes_workspace"]],
  ["../;/task.md", ["artifact_path_escapes_workspace"]],
  ["%2e%2e/task.md", ["artifact_missing"]],
  ["task.md?x#y", ["artifact_missing"]],
  ["constructor", ["artifact_missing"]],
])("an input at %s gives %j", async (path, codes) => {
  const packet = signedAgain(examplePacket("valid").replace('"task.md"', JSON.stringify(path)));
  const { verdict } = await check(await sequence(memoryStore()), {
    packet,
    registry: REGISTRY,
    files: WORKSPACE,
  });
  expect(codesOf(verdict)).toEqual(codes);
});

test("a path that is half a character gets a verdict", async () => {
  const packet = examplePacket("valid").replace('"task.md"', String.raw`"\ud800"`);
  const { verdict } = await check(await sequence(memoryStore()), {
    packet,
    registry: REGISTRY,
    files: WORKSPACE,
  });
  expect(verdict.decision).toBe("REJECT");
});

test("ES256 agrees with Node on text and bytes, a high or low s, and keys off the curve", () => {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const key = publicKey.export({ format: "der", type: "spki" }).subarray(-64);
  const signature = sign("sha256", Buffer.from("é"), { key: privateKey, dsaEncoding: "ieee-p1363" });
  const { r, s } = p256.Signature.fromBytes(signature);
  const mirrored = Buffer.from(new p256.Signature(r, p256.Point.Fn.ORDER - s).toBytes());
  const answers = (point, message, bytes) =>
    [browserCrypto, builtinCrypto].map((each) =>
      each.verifyEs256(point.toString("base64url"), message, bytes.toString("base64url")),
    );
  for (const bytes of [signature, mirrored]) {
    for (const message of ["é", Buffer.from("é")]) expect(answers(key, message, bytes)).toEqual([true, true]);
    expect(answers(key, "e", bytes)).toEqual([false, false]);
    expect(answers(createHash("sha512").digest(), "é", bytes)).toEqual([false, false]);
  }
  for (const fill of [0, 255]) expect(answers(key, "é", Buffer.alloc(64, fill))).toEqual([false, false]);
});
