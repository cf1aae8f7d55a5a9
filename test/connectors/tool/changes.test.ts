import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Home } from "../../../src/broker/home/home.ts";
import { launchOf } from "../../../src/broker/home/tools.ts";
import { whyNeverGiven, whyNotPlainData } from "../../../src/wall/tool-folders.ts";
import { scratch } from "../../support/cli.ts";
import { lacksWall } from "../../support/person.ts";
import { eventually, makeWorld } from "../../support/world.ts";
import { addMail, approve, call } from "./support.ts";

test("a tool is given no logins and no programs, and an argument opens only a folder of plain data", () => {
  const home = scratch();
  const at = (name) => join(home, name);
  for (const name of [".ssh", ".config/app", "bin", "notes", "src/shop/.git", "server/node_modules"])
    mkdirSync(at(name), { recursive: true });
  vi.stubEnv("HOME", home).stubEnv("XDG_CONFIG_HOME", "").stubEnv("PATH", at("bin"));
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [path, access, cause] of [
    [home, "read", /too much/],
    [at(".ssh/id"), "read", /your own logins/],
    [at(".config"), "write", /your own logins/],
    [at("bin"), "write", /run with no wall/],
    [dirname(process.execPath), "write", /run with no wall/],
  ])
    expect(whyNeverGiven(path, access, []), path).toMatch(cause);
  for (const name of [".config/app", "src", "src/shop", "server"]) {
    expect(whyNotPlainData(at(name)), name).toBeDefined();
    expect(whyNeverGiven(at(name), "write", []), name).toBeUndefined();
  }
  expect(whyNotPlainData(at("notes"))).toBeUndefined();
});

describe.skipIf(lacksWall)("while its server starts", () => {
  test("a hold, a pause, a cancellation, a denial or the tool's removal keeps a call from being sent", async () => {
    const world = await makeWorld();
    const mail = await addMail(world);
    const owner = world.client("owner");
    const stops = {
      hold: () => world.must("owner", "hold"),
      pause: () => owner.call("hold", { agent: "builder" }),
      cancel: (key) => owner.call("cancel", { key }),
      deny: (key) => owner.call("deny", { key, text: "No" }),
      remove: () => world.must("owner", "tool", "remove", "mail", "--home", world.home),
    };
    for (const [to, stop] of Object.entries(stops)) {
      const { key } = await call(world, "mail__send", { to });
      mail.order("stall", "yes");
      mail.order("stalled", "");
      const approving = approve(world, key);
      await eventually(() => mail.said("stalled"));
      await stop(key);
      mail.order("stall", "");
      const { answer } = await approving;
      const isHeld = to === "hold" || to === "pause";
      expect([answer.result, mail.sentTo(to)], to).toEqual([isHeld ? "kept" : "refused", 0]);
      if (!isHeld) continue;
      if (to === "pause")
        expect(await call(world, "mail__search", {})).toMatchObject({ reasons: [{ code: "agent_paused" }] });
      await owner.call("cancel", { key });
      await world.must("owner", "resume", ...(to === "pause" ? ["--agent", "builder"] : []));
    }
    expect(mail.lines()).toBe("");
  });
});

test.skipIf(lacksWall)("a server cannot change what npx would run at its next start", async () => {
  const world = await makeWorld();
  const npx = join(world.dir, "npx");
  const installed = ".npm/_npx/1/node_modules";
  mkdirSync(join(world.home, "tools/saver/work", installed), { recursive: true });
  const tries = [`${installed}/a`, "node_modules/a", ".npmrc", "package.json", "notes"];
  const script = `#!/bin/sh\nmv .npm moved && echo moved\nfor f in ${tries.join(" ")}; do touch $f && echo $f; done\n`;
  writeFileSync(npx, script, { mode: 0o755 });
  const settings = { kind: "stdio", command: [npx], search_path: ["/usr/bin", "/bin"] };
  const tool = await launchOf(new Home(world.home), "saver", settings, {}).start([npx]);
  expect(await text(tool.stdout)).toBe("notes\n");
});
