// One broker with work in every situation that the board can show, under a clock that moves only when it is told to.
import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { sendHandoff } from "../../../src/client/index.ts";
import { rule } from "../../../src/decide/core/draft.ts";
import { INDEX } from "../../../src/decide/core/indexes.ts";
import { journal } from "../../../src/decide/core/journal.ts";
import { MINUTE, SECOND } from "../../../src/protocol/time.ts";
import { startServer } from "../../../src/server/start.ts";
import { faultyLink } from "../../support/faults.ts";
import { git } from "../../support/git.ts";
import { containerOf, grantTicketless } from "../../support/ticketless.ts";
import { eventually, makeWorld } from "../../support/world.ts";

/** The same world, served from this process. */
export async function stillWorld(options = {}) {
  const world = await makeWorld(options);
  await world.broker.stop();
  let now = Date.now();
  const port = Number(new URL(world.broker.url).port);
  const server = await startServer({ home: world.home, port, logLevel: "silent", clock: () => now });
  onTestFinished(() => server.stop());
  const owner = world.client("owner");
  async function taken(answering) {
    const answer = await answering;
    expect(answer.decision, JSON.stringify(answer)).not.toBe("REJECT");
    return answer;
  }
  const send = (key, terms = {}) =>
    taken(sendHandoff(owner, { key, to: "builder", purpose: `Do ${key}`, ...terms }));
  return Object.assign(world, {
    ledger: server.broker.ledger,
    owner,
    send,
    taken,
    pass(time) {
      now += time;
    },
    /** Sends and claims it. Gives the way to call the broker as its holder. */
    async held(key, terms = {}) {
      await send(key, terms);
      const [agent, claim_token] = [
        world.client(terms.to ?? "builder"),
        `ct_${randomBytes(32).toString("base64url")}`,
      ];
      const as = (name, input = {}) => taken(agent.call(name, { key, claim_token, ...input }));
      await as("claim");
      return as;
    },
    /** Work with no packet, and what its receiver has reported of it. */
    async delegated(key, terms = {}, ...reports) {
      await taken(owner.call("report", { key, event: "delegated", to: "builder", ...terms }));
      for (const report of reports) await taken(world.client("builder").call("report", { key, ...report }));
    },
  });
}

/** Writes straight into the ledger, for what a broker's own rules never let happen or what takes a forge. */
const plant = rule((draft, { key, members, events }) => {
  const entry = { kind: "event", decision: "recorded", actor: "builder", events };
  journal(draft, { ...draft.get("operation", key), ...members }, entry);
});

const SOON = 60;

/** Each piece of work has the name of its situation as its key. */
export async function worldOfSituations() {
  const link = faultyLink();
  const world = await stillWorld({
    agents: ["builder", "idler"],
    via: link.via,
    settings: { workspace: "../shared" },
  });
  const { owner, send, held, delegated, ledger } = world;
  const gate = join(world.dir, "gate");
  world.configure({ tests: { gate: { command: ["test", "-e", gate] } } });
  const [accepted, completed] = [{ event: "accepted" }, { event: "completed" }];
  const pushed = async (key, ...flags) =>
    world.push(await world.handoff(key, "--paths", `${key}/**`, ...flags), { [`${key}/a`]: "1" });

  await delegated("first");
  await pushed("operator", "--after", "first", "--approve");
  link.isDown = true;
  await owner.call("report", { key: "first", event: "outcome_verified" });
  for (let failures = 1; failures <= 8; failures++) {
    await eventually(async () => (await ledger.get("operation", "operator")).stages[0].failures === failures);
    if (failures < 8) world.pass(2 ** failures * SECOND);
  }
  link.isDown = false;

  const { commit } = await pushed("approval");
  link.onPush = ({ cut }) => cut();
  await pushed("effect_unknown", "--approve");
  writeFileSync(join(world.repo.root, "pre-receive"), "#!/bin/sh\necho 'protected branch' >&2\nexit 1\n", {
    mode: 0o755,
  });
  await git(world.repo.bare, "config", "core.hooksPath", world.repo.root);
  await pushed("rejected-upstream", "--approve");
  await git(world.repo.bare, "config", "--unset", "core.hooksPath");
  await grantTicketless(world, "--paths", "src/**");
  const box = await containerOf(world);
  expect((await box.push("agent/proposal", { "README.md": "out of scope" })).stderr).toContain(
    "path_outside_scope",
  );

  for (const fault of ["not_delegated", "two_acceptors", "self_verified", "untrusted_writer"]) {
    await delegated(fault, {}, accepted);
    await ledger.submit(plant, { key: fault, events: [{ event: "progress", fault }] });
  }
  for (const [key, awaits] of Object.entries({
    merge: "merge:7",
    "merge-checks": "merge:7:checks",
    dependency: "dependency:active",
    landing: "landing:approval",
    retry: "retry:remote_unreachable",
  })) {
    await delegated(key, {}, accepted);
    const followed = {
      awaits,
      end: key === "merge" ? undefined : "left",
      type: "none",
      pins: {},
      heard: [],
      link: { number: 7, url: "https://forge.test/pulls/7" },
    };
    await ledger.submit(plant, { key, members: { followed } });
  }
  await delegated("artifact_differs", { expected_artifact: "a.md" }, accepted, {
    event: "progress",
    expected_artifact: "b.md",
  });
  await delegated("earlier_attempt_active");
  await delegated("earlier_attempt_active", { handoff_id: "second" }, accepted, {
    event: "progress",
    handoff_id: "earlier_attempt_active",
  });
  await delegated("evidence_unreachable", { expected_artifact: "report.md" }, completed);
  await delegated("outcome_failed", { expected_artifact: "test:gate" }, completed);
  await delegated("never_verified", {}, completed);
  await delegated("verifying", { limits: { verify_seconds: 86_400 } }, completed);
  await delegated("unsafe-orphan", { limits: { ack_seconds: SOON } });
  await delegated("rejected", {}, { event: "rejected" });
  await delegated("reported-wait", {}, { event: "waiting", reason: "approval:owner" });
  await delegated("waiting", {}, { event: "waiting", reason: "source:archive" });
  await send("expired", { to: "idler", expires: new Date(ledger.now() + 10 * MINUTE).toISOString() });
  await send("cancelled");
  await send("dependency_cancelled", { after: ["cancelled"] });
  await owner.call("cancel", { key: "cancelled" });
  await send("never_accepted", { to: "idler", limits: { ack_seconds: SOON } });
  await send("receiver_busy", { limits: { ack_seconds: SOON } });
  await send("delegated");
  await held("no_progress", { limits: { evidence_seconds: SOON } });
  await held("active");
  await (await held("answer"))("ask", { text: "May I?" });
  const { receipt: completion } = await (await held("review"))("complete");

  await world.reaches("outcome_failed", "failed_outcome");
  await world.reaches("evidence_unreachable", "uncertain");
  world.pass(12 * MINUTE);
  await eventually(async () => (await ledger.scan(INDEX.dueBy(ledger.now()), { limit: 1 })).length === 0);
  return Object.assign(world, {
    commit,
    completion,
    pushed,
    /** What a person would mend before following the advice. */
    mendCauses() {
      writeFileSync(gate, "");
      mkdirSync(join(world.dir, "shared"));
      writeFileSync(join(world.dir, "shared/report.md"), "done");
    },
  });
}
