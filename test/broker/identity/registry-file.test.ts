import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { codesOf, makeWorld } from "../../support/world.ts";

async function exporting() {
  const world = await makeWorld();
  const file = (await world.run("owner", ["registry", "export"])).json;
  const apply = (registry, name = "registry.json") => {
    writeFileSync(join(world.dir, name), JSON.stringify(registry));
    return world.ask("owner", "registry", "apply", name, "--yes");
  };
  const allowing = (branches) => ({ ...file, policy: { ...file.policy, allowed_branches: [branches] } });
  return { world, file, apply, allowing };
}

test("an export from before somebody joined is refused as stale, and they stay", async () => {
  const { world, file, apply, allowing } = await exporting();
  expect(file.exported_from.version).toBe(1);
  await world.must("owner", "agent", "add", "tester", "--out", world.identityOf("tester"));
  const refused = await apply(allowing("bot/**"));
  expect([refused.code, codesOf(refused)]).toEqual([2, ["registry_stale"]]);
  await world.must("tester", "whoami");
});

test("one's own file can be applied twice, and edited again, but a second export of its version is stale", async () => {
  const { world, apply, allowing } = await exporting();
  await world.must("builder", "rotate", "token");
  for (const [branches, decision] of [
    ["a/**", "RECORDED"],
    ["a/**", "UNCHANGED"],
    ["b/**", "RECORDED"],
  ])
    expect((await apply(allowing(branches))).json.decision).toBe(decision);
  expect(codesOf(await apply(allowing("c/**"), "other.json"))).toEqual(["registry_stale"]);
  await world.must("owner", "agent", "revoke", "builder");
  expect(codesOf(await apply(allowing("c/**")))).toEqual(["registry_stale"]);
});

test("a file that names no version may change policy, and removes nobody and no key", async () => {
  const { world, apply, allowing } = await exporting();
  const written = { ...allowing("bot/**"), exported_from: undefined };
  const { owner, builder } = written.agents;
  for (const agents of [{ owner }, { owner, builder: { ...builder, keys: [] } }])
    expect((await apply({ ...written, agents })).json.reasons).toMatchObject([
      { code: "registry_stale", message: expect.stringContaining("builder") },
    ]);
  expect(codesOf(await apply({ ...written, exported_from: "1" }))).toEqual(["registry_malformed"]);
  expect((await apply(written)).code).toBe(0);
  await world.must("builder", "whoami");
});

test("an export checks a packet offline", async () => {
  const { world, file } = await exporting();
  await world.must("owner", "send", "builder", "Work", "--key", "work");
  writeFileSync(join(world.dir, "packet.json"), (await world.show("work")).packet);
  writeFileSync(join(world.dir, "registry.json"), JSON.stringify(file));
  await world.must("owner", "show", "work", "--save", "inputs");
  const checked = await world.must(
    "owner",
    "check",
    "packet.json",
    "--registry",
    "registry.json",
    "--workspace",
    "inputs/task",
  );
  expect(checked.decision).toBe("ACCEPT");
});
