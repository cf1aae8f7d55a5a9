import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sealKey } from "../../src/node/key-file.ts";
import { inTerminal } from "../e2e/setup/support.ts";
import { BIN } from "../support/cli.ts";
import { needs } from "../support/needs.ts";
import { makeWorld } from "../support/world.ts";

const DOWN = "\x1b[B";

test("one passphrase covers all that waits or arrives in a sitting, and what was left is not offered again", async () => {
  needs("python3");
  const world = await makeWorld();
  await world.push(await world.handoff("left"), { "src/a.js": "1" });

  await world.push(await world.handoff("taken"), { "src/b.js": "1" });
  const identity = JSON.parse(readFileSync(world.identityOf("owner"), "utf8"));
  const sealed = join(world.dir, "sealed.json");
  writeFileSync(sealed, JSON.stringify({ ...identity, key: sealKey(identity.key, "a phrase") }), {
    mode: 0o600,
  });
  const late = await world.handoff("late");

  const command = [process.execPath, BIN, "approve", "--as", sealed, "--url", world.broker.url];
  const { answer, exited, screen } = inTerminal(command, { env: { HOME: world.dir, TERM: "xterm" } });
  await answer("What about left?");
  await answer("What about taken?", DOWN);
  const { commit } = await world.push(late, { "src/c.js": "1" });
  await answer("Passphrase for key", "a phrase");
  await answer("What about late?", DOWN);
  expect(await exited, screen()).toBe(0);
  expect([await world.tip("agent/left"), await world.tip("agent/late")]).toEqual([undefined, commit]);
  expect(await world.tip("agent/taken")).toBeDefined();
});
