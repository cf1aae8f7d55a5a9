import { isDeepStrictEqual } from "node:util";
import { statusSchema } from "../../src/api/views.ts";
import { readTrust } from "../../src/ledger/trust.ts";
import { ChainVerifier } from "../../src/ledger/verify.ts";
import { classifyTexts } from "../../src/lifecycle/collector.ts";
import { sodiumCrypto } from "../../src/node/sodium.ts";
import { DAY, HOUR } from "../../src/protocol/time.ts";
import * as act from "./acts.ts";
import { familyOf, isSameEffect, lineageOf } from "./authority.ts";
import { BROKER, prose, SIGNERS, USUAL_RULES } from "./cast.ts";
import { isReadable } from "./endpoints.ts";
import { isUnsettled, settleDoubts, vouch } from "./restores.ts";

export async function toItsEnd({ scheduler }, request) {
  await scheduler.settle();
  return request;
}

/** Sweeps until a round writes nothing. */
export async function sweep({ scheduler, oracle }) {
  for (let round = 0; round < 20; round++) {
    const before = oracle.chain.length;
    await scheduler.wakeSweepers();
    await scheduler.wakeSweepers();
    if (oracle.chain.length === before) return;
  }
  oracle.broken("it can end", "the sweeper writes receipts without end");
}

async function stopFaults(world) {
  const { scheduler, target, oracle, settings } = world;
  scheduler.isCalm = true;
  await scheduler.settle();
  while (target.hasDelayed) target.deliverDelayed();
  Object.assign(settings, { workspace: undefined, limits: {} });
  await settleDoubts(world);
  await toItsEnd(world, act.resume(world));
  for (const agent of [...oracle.paused]) await toItsEnd(world, act.endPause(world, agent));
  world.moveClock(
    Math.max(0, ...world.processes.map(({ sequencer }) => sequencer.now() - Date.now())) + 2 * HOUR,
  );
  await sweep(world);
  oracle.require(!oracle.isOnHold, "it can end", "the hold cannot be lifted");
}

/** With nobody's help, the broker has receipted all that landed, and holds no stage that waits for nothing. */
function checkUnaided({ oracle, target }) {
  for (const { key, action, pins, era, isUndone } of target.landings) {
    if (isUndone || era < oracle.era) continue;
    const { executed, open } = oracle.works.get(key);
    const isReceipted = isSameEffect(executed.get(action) ?? (isReadable(pins) ? {} : open?.pins), pins);
    oracle.require(isReceipted, "receipts", `${action} of ${key} landed and has no receipt`);
  }
  for (const [key, { operation }] of oracle.records) {
    const isDone = (dependency) => oracle.works.get(dependency)?.isVerified;
    // Work of the same family may have sent what only an operator can settle.
    const isRivalOpen = familyOf(oracle, lineageOf(oracle, oracle.works.get(key)).at(-1)).some(isUnsettled);
    for (const { awaits = "nothing" } of operation.intent ? [] : (operation.stages ?? [])) {
      if (awaits.startsWith("landing:") && oracle.works.get(awaits.slice(8)).stages.size > 0) continue;
      const isWaiting = awaits.startsWith("dependency:")
        ? !operation.terms.dependsOn.every(isDone)
        : /^(approval|operator):/.test(awaits) || (awaits === "retry:effect_under_way" && isRivalOpen);
      oracle.require(isWaiting, "it can end", `the stage of ${key} is left waiting for ${awaits}`);
    }
  }
}

async function compareStatus(world) {
  const { oracle, ledger } = world;
  const live = await toItsEnd(world, world.call("owner", "status", { limit: 1000 }));
  const exported = (await ledger.receipts({ limit: oracle.chain.length + 1 })).map(({ line }) => line);
  const { operations, problems } = classifyTexts(
    { chain: exported.join("\n") },
    { now: Date.parse(live.now) },
  );
  // A broker knows more than its receipts hold, so its words of advice may say more. All else is the same.
  const factsOf = (status) => JSON.stringify({ ...statusSchema.parse(status), summary: "", response: "" });
  const byKey = (statuses) => Object.fromEntries(statuses.map((each) => [each.operation_id, factsOf(each)]));
  const [shown, rebuilt] = [byKey(live.operations), byKey(operations)];
  oracle.require(problems.length === 0, "status", `the export has a bad line: ${problems[0]?.message}`);
  for (const key of oracle.works.keys())
    oracle.require(
      shown[key] && shown[key] === rebuilt[key],
      "status",
      `live ${shown[key]}, rebuilt ${rebuilt[key]}`,
    );
  const counts = {};
  for (const { state } of operations) counts[state] = (counts[state] ?? 0) + 1;
  const tallied = Object.fromEntries(Object.entries(live.counts).filter(([, count]) => count !== 0));
  oracle.require(isDeepStrictEqual(tallied, counts), "tally", "the counts shown are not those of the chain");
  return exported;
}

/** By the everyday commands alone, as a sender, an operator and a fresh worker would. */
async function finish(world, work) {
  const { key, packet } = work;
  const step = (request) => toItsEnd(world, request);
  const review = () => step(act.reviewAndApprove(world, work, world.signer(packet.handoff.from)));
  await step(act.amend(world, work, { lifetime: 7 * DAY, paths: ["**"] }));
  await step(world.call("owner", "release", { key, force: true }));
  const token = await step(act.claim(world, work));
  if (!token) return;
  if (act.branchOf(work) && !work.executed.has("push")) {
    const commit = world.target.commit(world.target.tip(act.branchOf(work)), "src/main.ts");
    await step(act.push(world, work, token, commit));
    await review();
  }
  if (act.tagsOf(work) && !work.executed.has("tag")) {
    world.target.moveByThirdParty("main");
    await step(act.tag(world, work, token, `v${world.nextNumber()}`, world.target.tip("main")));
    await review();
  }
  if (act.endpointOf(work) && !work.executed.has("refund")) {
    // Until an earlier request is known not to land, only the same one may be sent.
    const tries = familyOf(world.oracle, work).flatMap(({ attempts }) => attempts);
    const latest = tries.sort((a, b) => a.receipt - b.receipt).at(-1);
    await step(act.refund(world, work, token, latest?.amount ?? 10));
    await review();
  }
  await step(act.complete(world, work, token, { content: prose("a result") }));
  await review();
  await sweep(world);
}

async function endEverything(world) {
  const { oracle, random } = world;
  await toItsEnd(world, act.applyRules(world, USUAL_RULES));
  for (const work of oracle.works.values()) {
    if (!isUnsettled(work)) continue;
    world.moveClock(HOUR);
    await vouch(world, work);
    await sweep(world);
  }
  for (const work of oracle.works.values()) {
    if (work.isVerified || work.isCancelled) continue;
    const { depends_on = [], waybill } = work.packet.handoff;
    const isFree =
      !waybill.parent && !waybill.grant && depends_on.every((key) => oracle.works.get(key)?.isVerified);
    if (isFree && random.chance(0.7)) {
      await finish(world, work);
      // No other tag may follow one that was given up and can still land.
      const mayTagLand =
        !work.executed.has("tag") &&
        familyOf(oracle, work)
          .flatMap(({ attempts }) => attempts)
          .some(({ pins, wasRefused }) => pins.tag && !wasRefused);
      oracle.require(work.isVerified || mayTagLand, "it can end", `${work.key} cannot be finished`);
      oracle.reach("finished at the end");
    } else {
      await toItsEnd(world, world.call("owner", "cancel", { key: work.key }));
      oracle.require(work.isCancelled, "it can end", `${work.key} cannot be cancelled`);
    }
  }
}

async function compareGrants(world) {
  const { oracle } = world;
  const { grants } = await toItsEnd(world, world.call("owner", "grants", {}));
  for (const { id, used } of grants)
    oracle.require(
      oracle.grants.get(id).used === used || oracle.grants.get(id).era < oracle.era,
      "tally",
      `the uses of ${id} are not those of the chain`,
    );
}

function verifyChain({ oracle }, exported) {
  const { kid, publicKey } = SIGNERS[BROKER];
  const verifier = new ChainVerifier(readTrust({ broker: BROKER, kid, public_key: publicKey }), sodiumCrypto);
  for (const line of exported) verifier.add(line);
  const { verified, problem } = verifier.finish();
  oracle.require(verified, "receipts", `the chain does not verify: ${problem?.message}`);
  const seen = oracle.chain.map(({ line }) => line);
  oracle.require(isDeepStrictEqual(exported, seen), "receipts", "the chain is not the one that was written");
}

/** What must hold once faults stop. */
export async function checkEnding(world) {
  const { oracle } = world;
  await stopFaults(world);
  checkUnaided(world);
  await compareStatus(world);
  await compareGrants(world);
  await endEverything(world);
  world.moveClock(2 * HOUR);
  await sweep(world);
  verifyChain(world, await compareStatus(world));
  for (const chunk of oracle.chunks)
    oracle.require(!(await world.ledger.blob(chunk)), "tally", "a pack outlived all work");
}
