import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { propagation } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test } from "vitest";
import { delegate, followReceipts, inReceivingSpan, sendHandoff } from "../../../src/client/index.ts";
import { BIN } from "../../support/cli.ts";
import { listen } from "../../support/faults.ts";
import { eventually, makeWorld } from "../../support/world.ts";

test("webhooks are signed, readable as they are, and delivered in order through an outage and a restart", async () => {
  const secret = `whsec_${randomBytes(24).toString("base64")}`;
  const [taken, missed] = [[], []];
  let isDown = true;
  const url = await listen(async (request, response) => {
    const body = new Webhook(secret).verify(await text(request), request.headers);
    (isDown ? missed : taken).push({ id: request.headers["webhook-id"], ...body });
    response.writeHead(isDown ? 503 : 204).end();
  });
  const world = await makeWorld();
  writeFileSync(join(world.home, "hook-secret"), `${secret}\n`, { mode: 0o600 });
  world.configure({ webhooks: { chat: { url, secret_file: "hook-secret" } } });
  await world.restart("SIGTERM");

  const key = "<!channel>";
  await world.must("owner", "send", "builder", "Private purpose", "--key", key, "--push", "origin:agent/x");
  const { checkout } = await world.must("builder", "claim", key, "--clone", "work");
  await world.push(checkout.dir, { "src/a.js": "1" });
  await eventually(() => missed.length > 0);
  await world.restart("SIGTERM");
  isDown = false;
  await eventually(() => taken.length === 3, 60_000);
  expect(taken.map(({ type }) => type)).toEqual([
    "operation.queued",
    "operation.working",
    "approval.requested",
  ]);
  expect(taken[0].id).toBe(missed[0].id);
  expect(taken[2].text).toBe(
    "&lt;!channel&gt; waits for owner to review it: waybill approve '&lt;!channel&gt;'",
  );
  expect(JSON.stringify(taken)).not.toContain("Private purpose");
});

test("the event stream resumes across a restart, and shows an agent only its own work", async () => {
  const world = await makeWorld({ agents: ["builder", "tester"] });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const heard = { owner: [], builder: [] };
  for (const [name, seqs] of Object.entries(heard)) {
    (async () => {
      for await (const { seq } of followReceipts(world.client(name), { after: 1, signal: stop.signal }))
        seqs.push(seq);
    })();
  }
  await world.must("owner", "send", "builder", "One", "--key", "one");
  await world.must("owner", "send", "tester", "Two", "--key", "two");
  await eventually(() => heard.owner.length === 2);
  await world.restart();
  await world.must("owner", "send", "builder", "Three", "--key", "three");
  await expect.poll(() => heard, { timeout: 30_000 }).toEqual({ owner: [2, 3, 4], builder: [2, 4] });
});

test("status --watch prints the list again when something happens", async () => {
  const world = await makeWorld();
  const watcher = spawn(process.execPath, [
    BIN,
    "status",
    "--watch",
    "--as",
    world.identityOf("owner"),
    "--url",
    world.broker.url,
  ]);
  onTestFinished(() => watcher.kill());
  let shown = "";
  watcher.stdout.on("data", (piece) => {
    shown += piece;
  });
  await eventually(() => shown.includes("No operations."));
  await world.must("owner", "send", "builder", "Watched", "--key", "watched");
  await eventually(() => /queued +watched/.test(shown));
});

test("the board pages through every operation once, and filters by state and agent", async () => {
  const world = await makeWorld({ agents: ["builder", "tester"] });
  const owner = world.client("owner");
  const keys = Array.from({ length: 120 }, (_, index) => `job|${index}`);
  await Promise.all(keys.map((key, index) => delegate(owner, { key, to: index % 3 ? "builder" : "tester" })));
  await Promise.all(keys.slice(0, 60).map((key) => owner.call("cancel", { key })));
  const seen = [];
  for (let page = await owner.call("status", {}); ; page = await owner.call("status", { after: page.next })) {
    seen.push(...page.operations.map(({ operation_id }) => operation_id));
    if (!page.next) break;
  }
  expect(seen.toSorted()).toEqual(keys.toSorted());
  expect(
    (await world.must("owner", "status", "--state", "queued", "--agent", "tester", "--all")).operations,
  ).toHaveLength(20);
});

test("metrics count states, refusals and latencies", async () => {
  const world = await makeWorld();
  await world.push(await world.handoff("done", "--approve"), { "src/a.js": "1" });
  await world.must("owner", "send", "builder", "Next", "--key", "next");
  await world.ask("builder", "claim", "done");
  const headers = { authorization: `Bearer ${world.client("builder").identity.token}` };
  const metrics = await (await fetch(`${world.broker.url}/metrics`, { headers })).text();
  const lines = [
    'operations{state="verified"} 1',
    'operations{state="queued"} 1',
    'operations{state="stuck"} 0',
    'refusals_total{code="duplicate_idempotency_key"} 1',
    "acknowledgement_seconds_count 1",
    "verification_seconds_count 1",
  ];
  for (const line of lines) expect(metrics).toContain(`waybill_${line}\n`);
});

test("the receiver's span links to the delegating span across a restart, and baggage holds only opaque ids", async () => {
  const world = await makeWorld();
  const [owner, builder] = [world.client("owner"), world.client("builder")];
  await delegate(owner, { key: "no-sdk", to: "builder" });
  expect(await inReceivingSpan(builder, await world.show("no-sdk"), async () => "works")).toBe("works");

  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  await sendHandoff(owner, { key: "readable-key", to: "builder", purpose: "Private purpose" });
  await world.restart();
  const [received] = (await builder.call("inbox", {})).operations.filter(({ purpose }) => purpose);
  const baggage = await inReceivingSpan(builder, received, async () =>
    propagation.getActiveBaggage().getAllEntries(),
  );

  const [delegating, working] = exporter.getFinishedSpans();
  const { traceId, spanId } = delegating.spanContext();
  expect([working.links, received.trace_id]).toMatchObject([[{ context: { traceId, spanId } }], traceId]);
  expect(Object.fromEntries(baggage.map(([name, { value }]) => [name, value]))).toEqual(
    delegating.attributes,
  );
  expect(JSON.stringify([baggage, delegating.attributes, working.attributes])).not.toMatch(
    /readable-key|Private|h-[0-9a-f]{16}/,
  );
});
