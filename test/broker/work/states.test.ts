import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { builtinCrypto } from "../../../src/node/crypto.ts";
import { DAY, MINUTE } from "../../../src/protocol/time.ts";
import { startServer } from "../../../src/server/start.ts";
import { faultyLink, listen } from "../../support/faults.ts";
import { codesOf, eventually, makeWorld } from "../../support/world.ts";

const RULE = {
  name: "retry",
  states: ["orphaned", "stuck", "failed_outcome"],
  authority: "owner",
  max_attempts: 2,
  time_limit: "7d",
  success: "outcome_verified",
};

/** The same world, served from this process under a clock that the test moves. */
async function timedWorld(options = {}) {
  const world = await makeWorld(options);
  await world.broker.stop();
  let ahead = 0;
  const start = () =>
    startServer({
      home: world.home,
      port: Number(new URL(world.broker.url).port),
      logLevel: "silent",
      clock: () => Date.now() + ahead,
    });
  let server = await start();
  onTestFinished(() => server.stop());
  return Object.assign(world, {
    pass(time) {
      ahead += time;
    },
    async restart() {
      await server.stop();
      server = await start();
    },
    recoveries: async () =>
      (await world.receipts()).filter(({ kind, decision }) => kind === "recovery" && decision !== "denied"),
  });
}

const delegate = (world, key, ...flags) =>
  world.must("owner", "report", key, "delegated", "--to", "builder", ...flags);

test("an approval that stays open all weekend is waiting, is never recovered, and lands on Monday", async () => {
  const world = await timedWorld({ settings: { recovery: [RULE] } });
  const { commit } = await world.push(await world.handoff("friday"), { "src/a.js": "1" });
  await world.must("builder", "report", "friday", "progress");
  world.pass(3 * DAY);
  expect(await world.ask("owner", "status")).toMatchObject({
    code: 0,
    json: { operations: [{ state: "waiting", waiting_for: "approval:owner" }] },
  });
  await world.must("owner", "approve", "friday", "--commit", commit);
  expect([await world.stateOf("friday"), await world.recoveries()]).toEqual(["verified", []]);
});

test("a holder that does nothing is stuck, and by default only diagnosed until an operator recovers it", async () => {
  const world = await timedWorld();
  const old = await world.handoff("idle", "--approve");
  await world.must("owner", "send", "builder", "Later", "--key", "later");
  world.pass(16 * MINUTE);
  const { code, json } = await world.ask("owner", "status");
  expect([code, json.operations.map(({ state }) => state), json.counts]).toEqual([
    2,
    ["stuck", "queued"],
    { stuck: 1, queued: 1, working: 0 },
  ]);
  expect(await world.must("owner", "recover", "idle", "--dry-run")).toMatchObject({
    step: "fence_and_redeliver",
  });
  expect(codesOf(await world.ask("builder", "recover", "idle", "--yes"))).toEqual(["not_permitted"]);
  expect(await world.recoveries()).toEqual([]);
  await world.must("owner", "recover", "idle", "--yes");
  expect((await world.push(old, { "src/a.js": "late" })).stderr).toContain("completion_unknown_key");
  expect((await world.must("builder", "inbox")).operations.map(({ operation_id }) => operation_id)).toEqual([
    "later",
    "idle",
  ]);
});

test("progress that arrives just before a recovery starts stops it", async () => {
  const world = await timedWorld();
  await world.handoff("close");
  world.pass(16 * MINUTE);
  const { step } = await world.must("owner", "recover", "close", "--dry-run");
  await world.must("builder", "report", "close", "progress");
  expect(codesOf(await world.client("owner").call("recover", { key: "close", step }))).toEqual([
    "recovery_not_applicable",
  ]);
  expect(await world.show("close")).toMatchObject({ state: "working", attempts: 1 });
});

test("a rule redelivers within its bounds, counts across restarts, and escalates once", async () => {
  const world = await timedWorld({ settings: { recovery: [RULE] } });
  await world.must("owner", "send", "builder", "Nobody comes", "--key", "lost");
  for (const attempts of [2, 3]) {
    world.pass(31 * MINUTE);
    await eventually(async () => (await world.show("lost")).attempts === attempts);
    await world.restart();
  }
  world.pass(31 * MINUTE);
  await eventually(async () => (await world.show("lost")).escalated);
  await world.restart();
  world.pass(DAY);
  expect(await world.ask("owner", "status")).toMatchObject({
    json: { operations: [{ state: "orphaned", attempts: 3 }] },
  });
  const { name: rule, states: _, ...bounds } = RULE;
  expect(await world.recoveries()).toMatchObject([
    { decision: "redeliver", recovery: { rule, ...bounds, attempt: 1 } },
    { decision: "redeliver", recovery: { attempt: 2 } },
    { decision: "escalated", recovery: { limit: "max_attempts" } },
  ]);
});

test("a rule redelivers neither what its packet forbids nor what has no fence and is not idempotent", async () => {
  const world = await timedWorld();
  await world.must(
    "owner",
    "send",
    "builder",
    "Once only",
    "--key",
    "strict",
    "--on-failure",
    "request_human",
  );
  await delegate(world, "unsafe");
  await delegate(world, "safe", "--idempotent");
  world.pass(31 * MINUTE);
  await world.reaches("safe", "orphaned");
  expect(codesOf(await world.ask("owner", "recover", "unsafe", "--yes"))).toEqual([
    "recovery_not_applicable",
  ]);
  world.configure({ recovery: [RULE] });
  const steps = await eventually(async () => {
    const found = await world.recoveries();
    return found.length === 3 && found;
  });
  expect(
    Object.fromEntries(
      steps.map(({ handoff, decision, recovery }) => [handoff.idempotency_key, recovery.limit ?? decision]),
    ),
  ).toEqual({
    strict: "on_failure",
    unsafe: "not_idempotent",
    safe: "redeliver",
  });
});

test("a fault that does not pass is tried a bounded number of times, across restarts, and then waits for an operator", async () => {
  const link = faultyLink();
  const world = await timedWorld({ via: link.via });
  await world.must("owner", "send", "builder", "First", "--key", "first");
  await world.push(await world.handoff("second", "--after", "first", "--approve"), { "src/a.js": "1" });
  link.isDown = true;
  await world.must("builder", "claim", "first");
  await world.must(
    "owner",
    "approve",
    "first",
    "--completion",
    String((await world.must("builder", "complete", "first")).receipt),
  );
  await world.restart();
  await eventually(async () => {
    world.pass(MINUTE);
    return (await world.show("second")).waiting_for === "operator:remote_unreachable";
  });
  expect((await world.receipts()).filter(({ decision }) => decision === "errored")).toHaveLength(8);
  link.isDown = false;
  await world.must("owner", "resolve", "second");
  await world.reaches("second", "verified");
});

test("when the clock steps back nothing expired comes back to life, and the receipts still verify", async () => {
  const world = await timedWorld();
  await world.must("owner", "send", "builder", "Brief", "--key", "brief", "--expires", "1h");
  world.pass(DAY);
  await world.ask("owner", "status");
  world.pass(-DAY);
  await world.restart();
  expect(codesOf(await world.ask("builder", "claim", "brief"))).toEqual(["handoff_expired"]);
  expect((await world.receipts()).filter(({ kind }) => kind === "clock")).toHaveLength(1);
});

test("a reported success whose file is absent is a failed outcome, and the file is asked for", async () => {
  const world = await makeWorld();
  const digest = builtinCrypto.sha256("findings");
  await world.must(
    "owner",
    "send",
    "builder",
    "Audit",
    "--key",
    "audit",
    "--expect",
    `file:out/audit.md#sha256=${digest}`,
  );
  await world.must("builder", "claim", "audit");
  mkdirSync(join(world.dir, "out"));
  for (const [content, cause] of [
    [undefined, "not handed in"],
    ["", "empty"],
    ["other", "another digest"],
  ]) {
    if (content !== undefined) writeFileSync(join(world.dir, "out/audit.md"), content);
    await world.must(
      "builder",
      "complete",
      "audit",
      ...(content === undefined ? [] : ["--attach", "out/audit.md"]),
    );
    expect(await world.run("builder", ["wait", "audit"])).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(new RegExp(`${cause}[^]*is failed_outcome`)),
    });
  }
  await world.must("owner", "recover", "audit", "--yes");
  expect(await world.show("audit")).toMatchObject({ attempts: 1, notice: { kind: "artifact_requested" } });

  writeFileSync(join(world.dir, "out/audit.md"), "findings");
  await world.must("builder", "complete", "audit", "--attach", "out/audit.md");
  await world.must("builder", "wait", "audit");
  await world.must("owner", "show", "audit", "--save", "saved");
  expect(readFileSync(join(world.dir, "saved/out/audit.md"), "utf8")).toBe("findings");
});

test("a file is found in the operator's workspace, and a workspace that is gone makes it uncertain, not failed", async () => {
  const world = await makeWorld({ settings: { workspace: "../shared" } });
  await delegate(world, "escape", "--expect", "../H/waybill.json");
  await delegate(world, "report", "--expect", "report.md");
  await world.must("builder", "complete", "report");
  await world.reaches("report", "uncertain");
  expect(codesOf(await world.ask("owner", "recover", "report", "--yes"))).toEqual([
    "recovery_not_applicable",
  ]);
  mkdirSync(join(world.dir, "shared"));
  writeFileSync(join(world.dir, "shared/report.md"), "done");
  await world.must("owner", "resolve", "report");
  await world.reaches("report", "verified");
  await world.must("builder", "complete", "escape");
  await world.reaches("escape", "failed_outcome");
});

test("a test of the operator's judges the commit that landed, and the claim completes only once it passes", async () => {
  const world = await makeWorld();
  const gate = join(world.dir, "gate");
  world.configure({
    tests: {
      unit: { command: ["sh", "-c", 'test "$(cat "$0")" = "$WAYBILL_COMMIT"', gate] },
      slow: { command: ["sleep", "60"], timeout: "1s" },
    },
  });
  expect(codesOf(await world.ask("owner", "send", "builder", "x", "--expect", "test:rm -rf"))).toEqual([
    "verifier_unknown",
  ]);
  const { commit } = await world.push(await world.handoff("tested", "--expect", "test:unit", "--approve"), {
    "src/a.js": "1",
  });
  await world.reaches("tested", "failed_outcome");
  expect((await world.show("tested")).claim.state).toBe("RESERVED");
  writeFileSync(gate, commit);
  await world.must("owner", "recover", "tested", "--yes");
  await world.reaches("tested", "verified");
  expect((await world.show("tested")).claim.state).toBe("COMPLETED");
  rmSync(gate);

  await delegate(world, "hung", "--expect", "test:slow");
  await world.must("builder", "complete", "hung");
  await world.reaches("hung", "uncertain");
});

test.each([
  [200, "live: page/1", "verified"],
  [200, "live: other", "failed_outcome"],
  [404, "", "failed_outcome"],
  [503, "", "uncertain"],
])("an HTTP condition that answers %i %j is %s", async (status, body, state) => {
  const asked = [];
  const url = await listen((request, response) =>
    response.writeHead(status).end(asked.push(request.url) && body),
  );
  const world = await makeWorld({
    settings: { conditions: { live: { url: `${url}/pages/{key}`, contains: "live: {key}" } } },
  });
  await delegate(world, "page/1", "--expect", "http:live");
  await world.must("builder", "complete", "page/1");
  await world.reaches("page/1", state);
  expect(asked).toEqual(["/pages/page%2F1"]);
});

test("with no other evidence, a signed review decides", async () => {
  const world = await makeWorld();
  await world.must("owner", "send", "builder", "Think", "--key", "think");
  await world.must("builder", "claim", "think");
  const first = await world.must("builder", "complete", "think");
  expect(codesOf(await world.ask("owner", "report", "think", "outcome_verified"))).toEqual([
    "event_not_allowed",
  ]);
  await world.must("owner", "deny", "think", "--reason", "Think harder");
  expect(await world.stateOf("think")).toBe("failed_outcome");
  const second = await world.must("builder", "complete", "think");
  expect(
    codesOf(await world.ask("owner", "approve", "think", "--completion", String(first.receipt))),
  ).toEqual(["proposal_changed"]);
  await world.must("owner", "approve", "think", "--completion", String(second.receipt));
  expect((await world.receipts()).at(-1)).toMatchObject({
    decision: "verified",
    approval: { approver: "owner", sig: expect.any(String) },
  });
});

test("only those with the right write an event, and a retried write is stored once", async () => {
  const world = await makeWorld({ agents: ["builder", "tester"] });
  await delegate(world, "job");
  const post = (name, body, headers = {}) =>
    fetch(`${world.broker.url}/v1/operations/job/events`, {
      method: "POST",
      headers: { authorization: `Bearer ${world.client(name).identity.token}`, ...headers },
      body: JSON.stringify(body),
    }).then(async (response) => ({ status: response.status, ...(await response.json()) }));
  const refused = [
    ["owner", { event: "accepted" }, "not_permitted"],
    ["tester", { event: "progress" }, "operation_unknown"],
    ["builder", { event: "outcome_verified" }, "not_permitted"],
    ["builder", { event: "cancelled" }, "not_permitted"],
    ["builder", { event: "resolved" }, "not_permitted"],
    ["builder", { event: "waiting" }, "event_not_allowed"],
    ["builder", { event: "delegated", to: "tester" }, "sender_not_trusted"],
  ];
  for (const [name, body, code] of refused)
    expect(codesOf(await post(name, body)), `${name} ${body.event}`).toEqual([code]);
  for (const extra of [{ actor: "owner" }, { prompt: "x" }, { reason: "x".repeat(257) }]) {
    expect(await post("builder", { event: "progress", ...extra })).toMatchObject({
      status: 400,
      error: { code: "request_malformed" },
    });
  }
  expect(await world.stateOf("job")).toBe("queued");

  await world.must("builder", "report", "job", "accepted");
  const retries = await Promise.all(
    [1, 2, 3].map(() => post("builder", { event: "progress" }, { "idempotency-key": "once" })),
  );
  expect(new Set(retries.map(({ receipt }) => receipt)).size).toBe(1);
  await delegate(world, "job", "--attempt", "second");
  await world.must("builder", "report", "job", "accepted");
  expect(await world.must("builder", "report", "job", "completed", "--attempt", "job")).toMatchObject({
    status: "uncertain",
  });
  await world.must("owner", "resolve", "job");
  await world.must("builder", "complete", "job");
  await world.must("owner", "report", "job", "outcome_verified");

  writeFileSync(join(world.dir, "chain.ndjson"), (await world.run("owner", ["receipts", "export"])).stdout);
  const [live, rebuilt] = [
    await world.must("owner", "status"),
    await world.must("owner", "status", "chain.ndjson"),
  ];
  expect(live.operations).toMatchObject([{ ...rebuilt.operations[0], state: "verified", attempts: 2 }]);
  expect((await world.must("tester", "status")).operations).toEqual([]);
});
