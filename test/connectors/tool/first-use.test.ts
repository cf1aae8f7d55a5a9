import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { approveWhatWaits } from "../../support/effect-worlds.ts";
import { lacksWall } from "../../support/person.ts";
import { makeWorld } from "../../support/world.ts";
import { addTool, call } from "./support.ts";

test.skipIf(lacksWall)(
  "a command that its sandbox stopped gets on by the commands that are shown",
  async () => {
    // No wait for this deadline could end within the test.
    const world = await makeWorld({ settings: { limits: { send_deadline: "1h" } } });
    const [program, notes] = ["deploy", "notes"].map((name) => join(world.dir, name));
    mkdirSync(notes);
    writeFileSync(program, `#!/bin/sh\necho starting\necho done >> ${notes}/log\n`, { mode: 0o755 });
    const added = await addTool(world, "deploy", "--command", "--", program);
    expect(added).toMatch(/approved by +owner.*changes +only its own folder \(--allow-write\)/s);

    const { key } = await call(world, "deploy", {});
    const { review, code } = await approveWhatWaits(world, key);
    expect([code, review.split("\n")[0]]).toEqual([4, `builder wants to call deploy (${key})`]);
    const [heard, board] = await Promise.all([
      world.run("builder", ["wait", key]),
      world.run("owner", ["status"]),
    ]);
    expect(heard.stdout).toMatch(/deploy ran in a sandbox.*\n {2}\| starting\n/);
    expect(heard.stdout).toContain("`waybill tool update deploy --allow-write PATH`");
    expect(heard.stdout).not.toContain("To withdraw it");
    for (const { stdout } of [heard, board]) {
      expect(stdout).toContain(`\`waybill reconcile ${key} --not-executed\``);
      expect(stdout).not.toContain(`\`waybill reconcile ${key}\``);
    }

    await world.must(
      "owner",
      "tool",
      "update",
      "deploy",
      "--home",
      world.home,
      "--yes",
      "--allow-write",
      notes,
    );
    const settled = await world.run("owner", ["reconcile", key, "--not-executed"]);
    expect(settled.stdout).toContain(
      `deploy (${key}) did not happen. It is still approved, so the broker now runs it again`,
    );
    await world.reaches(key, "verified");
    expect(readFileSync(join(notes, "log"), "utf8")).toBe("done\n");
  },
);
