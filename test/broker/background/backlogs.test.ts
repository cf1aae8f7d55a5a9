import { expect, onTestFinished, test, vi } from "vitest";
import { handle } from "../../../src/broker/handlers.ts";
import { Home } from "../../../src/broker/home/home.ts";
import { openBroker } from "../../../src/broker/open.ts";
import { amendHandoff } from "../../../src/client/amend.ts";
import { sendHandoff } from "../../../src/client/send.ts";
import { newToken } from "../../../src/node/crypto.ts";
import { makeWorld } from "../../support/world.ts";

const KEYS = Array.from({ length: 100 }, (_, index) => `work-${index}`);

/** A broker in this process, whose reads can be counted. Its sweeper has not started. */
async function makeScene() {
  const world = await makeWorld();
  await world.editRegistry(({ policy }) => Object.assign(policy, { exclusive_paths: true }));
  await world.broker.stop();
  const broker = await openBroker(new Home(world.home), { log: { info() {}, error: console.error } });
  onTestFinished(() => broker.close());
  const [owner, builder] = ["owner", "builder"].map((name) => {
    const client = world.client(name);
    const tokenSha256 = broker.crypto.sha256(client.identity.token);
    client.call = (endpoint, input) => handle(broker, endpoint, { tokenSha256 }, input);
    return client;
  });
  async function send(key, terms) {
    const answer = await sendHandoff(owner, { key, to: "builder", purpose: key, ...terms });
    expect(answer.decision).toBe("RECORDED");
  }
  async function claim(key) {
    const claim_token = newToken("ct");
    expect((await builder.call("claim", { key, claim_token })).decision).toBe("ACCEPT");
    return claim_token;
  }
  const next = (wait_seconds = 0) => builder.call("claimNext", { claim_token: newToken("ct"), wait_seconds });
  return { broker, owner, builder, send, claim, next };
}

async function makeBlockedInbox() {
  const scene = await makeScene();
  await scene.send("holder", { paths: ["src/**"] });
  await scene.claim("holder");
  for (const key of KEYS) await scene.send(key, { paths: [`src/${key}`] });
  await scene.send("zealous", { paths: ["lib/**"], after: ["unsent"] });
  return scene;
}

test("the next handoff is found without opening the packet of each that is blocked", async () => {
  const { broker, send, next } = await makeBlockedInbox();
  await send("zz-free", { paths: ["docs/**"] });
  const packets = vi.spyOn(broker.ledger, "blob");
  expect((await next()).key).toBe("zz-free");
  expect(packets.mock.calls.length).toBeLessThan(5);
});

test.each([
  ["its rival ends", "work-0", ({ owner }) => owner.call("cancel", { key: "holder" })],
  ["its paths change", "work-70", ({ owner }) => amendHandoff(owner, "work-70", { paths: ["docs/**"] })],
  ["it is new", "new", ({ send }) => send("new", { paths: ["docs/**"] })],
  ["its dependency is sent", "zealous", ({ send }) => send("unsent", { paths: ["src/late"] })],
])("a waiting worker reads a blocked inbox once, and takes work when %s", async (_, key, free) => {
  const scene = await makeBlockedInbox();
  const { broker, owner, next } = scene;
  const looks = vi.spyOn(broker.ledger, "getMany");
  const scans = vi.spyOn(broker.ledger, "scan");
  const commands = vi.spyOn(broker.ledger, "submit");
  const waiting = next(25);
  const batchesTried = () => commands.mock.calls.filter(([, command]) => command.keys).length;
  await expect.poll(batchesTried).toBe(2);
  await owner.call("report", { key: "unrelated", event: "delegated", to: "owner" });
  await expect.poll(() => looks.mock.calls.length).toBe(1);
  scans.mockClear();
  await owner.call("report", { key: "unrelated", event: "accepted" });
  await expect.poll(() => looks.mock.calls.length).toBe(2);
  expect(scans).not.toHaveBeenCalled();
  expect(batchesTried()).toBe(2);
  await free(scene);
  expect((await waiting).key).toBe(key);
});

test("a backlog of verifications is not read again for every few that start", async () => {
  const { broker, owner, builder, send, claim } = await makeScene();
  const files = [{ path: "out.txt", base64: btoa("done") }];
  for (const key of KEYS) {
    await send(key, { expect: "out.txt" });
    await builder.call("complete", { key, claim_token: await claim(key), files });
  }
  const reads = vi.spyOn(broker.ledger, "getMany");
  await broker.start();
  const verified = async () => (await owner.call("status", { state: "queued" })).counts.verified;
  await expect.poll(verified, { timeout: 30_000 }).toBe(KEYS.length);
  expect(reads.mock.calls.flatMap(([, keys]) => keys).length).toBeLessThan(3 * KEYS.length);
});

test("an inbox is not hidden behind what its agent has sent to others, and its pages follow on", async () => {
  const world = await makeWorld({ agents: ["builder", "tester"] });
  await world.editRegistry(({ policy }) => policy.trusted_senders.push("builder"));
  const [owner, builder] = [world.client("owner"), world.client("builder")];
  const delegate = async (client, key, to) =>
    expect((await client.call("report", { key, event: "delegated", to })).decision).toBe("RECORDED");
  for (const round of ["a", "b", "c"]) {
    for (let index = 0; index < 5; index++) await delegate(builder, `${round}-sent-${index}`, "tester");
    await delegate(owner, `${round}-work`, "builder");
  }
  const keysOf = ({ operations }) => operations.map(({ operation_id }) => operation_id);
  const first = await builder.call("inbox", { limit: 2 });
  expect(keysOf(first)).toEqual(["a-work", "b-work"]);
  const last = await builder.call("inbox", { limit: 2, after: first.next });
  expect([keysOf(last), last.next]).toEqual([["c-work"], undefined]);
});
