import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { signCheckpoint } from "../../../src/ledger/checkpoint.ts";
import { builtinCrypto } from "../../../src/node/crypto.ts";
import { openSequencer } from "../../../src/store/open.ts";
import { approveWhatWaits, shopWorld } from "../../support/effect-worlds.ts";
import { brokerStateOf, eventually, makeWorld } from "../../support/world.ts";

const jsonIn = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
const tokenOf = (world, name) => jsonIn(world.identityOf(name)).token;
const statusWith = async (world, token, path = "/v1/whoami") =>
  (await fetch(world.broker.url + path, { headers: { authorization: `Bearer ${token}` } })).status;
const holdOf = async (world) => (await world.client("owner").call("status", {})).hold;
const errorOf = async (world, name) => (await world.ask(name, "whoami")).json.error?.code;

function defaultFolder(world) {
  const ofBroker = join(
    brokerStateOf(world.home),
    "waybill/brokers",
    jsonIn(world.home, "waybill.json").broker,
  );
  return join(ofBroker, readdirSync(ofBroker)[0]);
}

async function copyHome(world) {
  await world.broker.stop();
  cpSync(world.home, join(world.dir, "copy"), { recursive: true, filter: (path) => !path.endsWith(".tmp") });
  await world.start();
}

/** People keep their identities, which are in the home only for the tests' sake. */
async function putBack(world) {
  const { seq } = await world.client("owner").call("checkpoint", {});
  await eventually(() => jsonIn(defaultFolder(world), "checkpoint.json").seq >= seq);
  await world.broker.stop("SIGKILL");
  cpSync(join(world.home, "identities"), join(world.dir, "copy/identities"), { recursive: true });
  rmSync(world.home, { recursive: true });
  renameSync(join(world.dir, "copy"), world.home);
  await world.start();
}

async function restoreInto(world, home, env = {}) {
  await world.broker.stop();
  const restored = await world.run("owner", ["restore", "backup", "--home", home, "--json"], { env });
  expect(restored.code, restored.stdout).toBe(0);
  await world.start({ args: ["--home", home], env });
  return restored.json.registry;
}

const WAYS_BACK = {
  "a restore in place": async (world) => expect(await restoreInto(world, world.home)).toBe("ledger"),
  "a restore after the ledger was lost": async (world) => {
    await world.broker.stop();
    rmSync(join(world.home, "ledger.sqlite"));
    expect(await restoreInto(world, world.home, { XDG_STATE_HOME: brokerStateOf(world.home) })).toBe("saved");
  },
  "a copy of the home that is put back": putBack,
};

test.each(Object.keys(WAYS_BACK))("after %s, what was rotated or revoked stays dead", async (way) => {
  const world = await makeWorld({ agents: ["builder", "tester", "keyed"] });
  const invitation = JSON.stringify(await world.must("owner", "invite", "newcomer")).match(/inv_[\w-]+/)[0];
  await world.must("owner", "console");
  await world.must("owner", "backup", "backup", "--home", world.home);
  await copyHome(world);
  for (const name of ["builder", "keyed"])
    copyFileSync(world.identityOf(name), world.identityOf(`old-${name}`));
  await world.must("builder", "rotate", "token");
  await world.must("keyed", "rotate", "key");
  await world.must("owner", "agent", "revoke", "tester");
  await world.must("owner", "rotate", "broker-key");
  expect(await statusWith(world, invitation, "/v1/invitation")).toBe(200);
  expect(await hasPass(world)).toBe(true);
  await WAYS_BACK[way](world);

  for (const name of ["old-builder", "old-keyed", "tester"]) {
    expect(await statusWith(world, tokenOf(world, name)), name).toBe(401);
    expect(await errorOf(world, name), name).toBe("unauthorized");
  }
  for (const name of ["builder", "keyed", "owner"]) {
    await world.must(name, "whoami");
    expect(await statusWith(world, tokenOf(world, name)), name).toBe(200);
  }
  expect(await statusWith(world, invitation, "/v1/invitation")).toBe(401);
  expect(await hasPass(world)).toBe(false);
  expect(await holdOf(world)).toMatchObject({ restored: true });
  await world.must("owner", "resume", "--registry-confirmed");

  const receipts = await world.receipts();
  expect(receipts.findLast(({ kid }) => kid === "broker-1").decision).toBe("retired");
  expect(receipts.find(({ kind }) => kind === "hold").kid).not.toBe("broker-1");
  expect(existsSync(join(world.home, "keys/broker-1.json"))).toBe(false);
  await world.restart();
  const { hold, warnings } = await world.must("owner", "status");
  expect([hold, warnings]).toEqual([undefined, undefined]);
});

async function hasPass(world) {
  const ledger = await openSequencer(join(world.home, jsonIn(world.home, "waybill.json").database), {
    readOnly: true,
  });
  const passes = await ledger
    .scan({ from: "pass ", to: "pass!" }, { limit: 1 })
    .finally(() => ledger.close());
  return passes.length > 0;
}

test("with only the backup to go by, no token is trusted, and keys get their owners back in", async () => {
  const world = await makeWorld({ agents: ["builder", "tester"] });
  await world.must("owner", "backup", "backup", "--home", world.home);
  copyFileSync(world.identityOf("builder"), world.identityOf("stale"));
  copyFileSync(world.identityOf("owner"), world.identityOf("owner-laptop"));
  await world.must("builder", "rotate", "token");
  const old = ["owner", "builder", "stale", "tester"].map((name) => tokenOf(world, name));
  expect(
    await restoreInto(world, join(world.dir, "new"), { XDG_STATE_HOME: join(world.dir, "machine") }),
  ).toBe("backup");

  expect(await errorOf(world, "tester")).toBe("broker_on_hold");
  await world.must("owner", "agent", "revoke", "tester");
  await world.must("owner-laptop", "resume", "--registry-confirmed");
  expect(tokenOf(world, "owner-laptop")).toBe(tokenOf(world, "owner"));
  expect(await errorOf(world, "tester")).toBe("unauthorized");

  const before = await world.receipts();
  expect(before.at(-1).kid).toBe("broker-2");
  const { key } = jsonIn(world.identityOf("tester"));
  writeFileSync(
    world.identityOf("thief"),
    JSON.stringify({ ...jsonIn(world.identityOf("stale")), key: { ...key, kid: "builder-1" } }),
  );
  expect(await errorOf(world, "thief")).toBe("unauthorized");
  expect(await world.receipts()).toEqual(before);

  // The stale copy has the key too, and is taken for the owner until the later token shows itself.
  await world.must("stale", "whoami");
  const client = world.client("builder");
  await Promise.all([client.call("inbox", {}), client.call("whoami", {})]);
  await world.must("builder", "whoami");
  expect(await errorOf(world, "stale")).toBe("unauthorized");
  for (const token of old) expect(await statusWith(world, token)).toBe(401);

  await world.must("owner", "rotate", "token");
  writeFileSync(
    world.identityOf("owner-laptop"),
    JSON.stringify({ ...jsonIn(world.identityOf("owner")), token: old[0] }),
  );
  expect(await errorOf(world, "owner-laptop")).toBe("unauthorized");
});

test("a key that is newer than the backup gets its owner in, and ends the one that it replaced", async () => {
  const world = await makeWorld();
  await world.must("owner", "backup", "backup", "--home", world.home);
  copyFileSync(world.identityOf("owner"), world.identityOf("old"));
  const env = { WAYBILL_PASSPHRASE: "a new one" };
  for (let turn = 0; turn < 2; turn++) await world.run("owner", ["rotate", "key"], { env });
  await restoreInto(world, join(world.dir, "new"), { XDG_STATE_HOME: join(world.dir, "machine") });
  expect(await errorOf(world, "owner")).toBe("passphrase_required");
  expect((await world.run("owner", ["resume", "--registry-confirmed"], { env })).code).toBe(0);
  expect(await errorOf(world, "old")).toBe("unauthorized");
  expect((await world.must("owner", "agent", "list")).members).toContainEqual({
    name: "owner",
    role: "operator",
    kids: ["owner-3"],
  });
});

test("a refund is not sent again from a copy of the home, even after kill -9", async () => {
  const { world, shop } = await shopWorld();
  await world.must("owner", "send", "builder", "Refund", "--key", "order", "--action", "refund");
  await world.must("builder", "claim", "order");
  await world.ask("builder", "propose", "order", "refund", "--param", "charge=1", "--param", "amount:=5");
  await copyHome(world);
  expect((await approveWhatWaits(world, "order")).code).toBe(0);
  await putBack(world);
  expect(await holdOf(world)).toMatchObject({ restored: true });
  await world.must("owner", "reconcile", "order");
  await world.must("owner", "resume", "--registry-confirmed");
  expect(shop.refunds).toHaveLength(1);
});

test("an old copy is held at another path too, and does not hold the real broker", async () => {
  const world = await makeWorld();
  await copyHome(world);
  await world.must("owner", "send", "builder", "Later");
  await world.broker.stop();
  await world.start({ args: ["--home", join(world.dir, "copy")] });
  expect(await holdOf(world)).toMatchObject({ restored: true });
  await world.client("owner").callSigned("resume", {
    hold: (await world.client("owner").call("whoami", {})).hold,
    registry_confirmed: true,
  });
  await world.broker.stop();
  await world.start();
  expect(await holdOf(world)).toBeUndefined();
});

test("a broker with nowhere to keep a checkpoint says so, until it has a folder beside its home", async () => {
  const world = await makeWorld();
  await world.broker.stop();
  const env = { XDG_STATE_HOME: join(world.home, "waybill.json") };
  await world.start({ env });
  expect((await world.run("owner", ["status"])).stdout).toMatch(/could not be written: .*not a directory/);
  mkdirSync(`${world.home}.checkpoints`);
  await world.broker.stop();
  await world.start({ env });
  expect(readdirSync(`${world.home}.checkpoints`)).toHaveLength(1);
  expect((await world.must("owner", "status")).warnings).toBeUndefined();
});

test("a checkpoint that the chain's key did not sign voids nothing, and is reported", async () => {
  const world = await makeWorld();
  const work = await world.handoff("open", "--approve");
  const retired = builtinCrypto.signer(jsonIn(world.home, "keys/broker-1.json"));
  await world.must("owner", "rotate", "broker-key");
  const ahead = { ...(await world.client("owner").call("checkpoint", {})), seq: 99 };
  const junk = [
    ahead,
    { ...ahead, kid: "broker-3" },
    { ...ahead, broker: "another" },
    signCheckpoint(ahead, Date.now(), retired),
    [],
  ].map((value) => JSON.stringify(value));
  for (const text of [...junk, "{\u0000", ""]) {
    await world.broker.stop();
    for (const folder of [world.home, defaultFolder(world)])
      writeFileSync(join(folder, "checkpoint.json"), text);
    writeFileSync(join(defaultFolder(world), "handovers.json"), text);
    await world.start();
    const { hold, warnings } = await world.client("owner").call("status", {});
    expect([hold, warnings], text).toEqual([
      undefined,
      Array(2).fill(expect.stringContaining("was ignored")),
    ]);
  }
  expect((await world.push(work, { "src/a.js": "1" })).code).toBe(0);
});

test.each([
  ["a file", { file: "../checkpoint.json" }],
  ["a git ref", { git: { remote: "origin" } }],
])("a checkpoint in %s counts though its key was made after the copy", async (_, checkpoints) => {
  const world = await makeWorld({ settings: { checkpoints } });
  await copyHome(world);
  for (let turn = 0; turn < 2; turn++) await world.must("owner", "rotate", "broker-key");
  await world.broker.stop();
  await world.start({
    args: ["--home", join(world.dir, "copy")],
    env: { XDG_STATE_HOME: join(world.dir, "machine") },
  });
  expect(await holdOf(world)).toMatchObject({ restored: true });
  expect(readdirSync(join(world.dir, "copy/keys"))).toEqual(["broker-4.json"]);
});
