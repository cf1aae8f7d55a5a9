import { join } from "node:path";
import { expect, test } from "vitest";
import { lacksBus, startDesktop } from "../connectors/notify/services.ts";
import { lacksWall } from "../support/person.ts";
import { eventually } from "../support/world.ts";
import { makeEngineer, makeForge, pushTo, WITH_PASSPHRASE } from "./engineer.ts";

test.skipIf(lacksWall || lacksBus)(
  "the first waybill run adds the desktop, which a later login takes over",
  async () => {
    const desk = await makeEngineer(await makeForge());
    const [first, second] = await Promise.all(
      ["a", "b"].map((bus) => startDesktop(join(desk.home, bus), desk.start)),
    );
    const env = { ...WITH_PASSPHRASE.env, ...first.env };
    const { stderr } = await desk.waybill(["run", "--yes", "sh", "-c", pushTo("feat/x")], { env });
    expect(stderr).toContain("This desktop tells you");
    await eventually(() => first.calls.includes("#/review?key="));
    expect(first.calls).toMatch(/push to review, feat\/x in .*\nhttp:\/\/localhost:\d+\/#\/review/);

    await desk.must(["notify", "test"], { env: second.env });
    await eventually(() => second.calls.includes("A test from Waybill"));
    expect(first.calls).not.toContain("A test");
  },
);
