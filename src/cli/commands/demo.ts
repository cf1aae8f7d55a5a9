import { Argument } from "commander";
import { assertGitVersion } from "../../connectors/git/version.ts";
import type { CommandSpec } from "../command.ts";
import { pushDemo } from "../demo/push.ts";
import { raceDemo } from "../demo/race.ts";
import { restartsDemo } from "../demo/restarts.ts";
import { Scene } from "../demo/scene.ts";
import { finish, type OutputOptions, paint } from "../output.ts";

const DEMOS = { push: pushDemo, race: raceDemo, restarts: restartsDemo };

async function demo(name: keyof typeof DEMOS, options: OutputOptions): Promise<void> {
  await assertGitVersion();
  const startedAt = performance.now();
  const scene = new Scene({ silent: options.json === true });
  const interrupt = () => scene.close().finally(() => process.exit(130));
  process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  scene.say(
    `${paint("bold", "Waybill")}: real processes, real git and real signatures, in a temporary folder.`,
  );
  try {
    await scene.open();
    await DEMOS[name](scene);
  } finally {
    await scene.close();
  }
  const seconds = Number(((performance.now() - startedAt) / 1000).toFixed(1));
  const others = Object.keys(DEMOS).filter((other) => other !== name);
  finish(
    options,
    { demo: name, seconds, steps: scene.transcript },
    () => `\nDone in ${seconds} s. The other demos are ${others.join(" and ")}.`,
  );
}

export const spec: CommandSpec = {
  group: "offline",
  summary: "watch a real push go through a real broker, in a temporary folder",
  examples: ["waybill demo", "waybill demo race", "waybill demo restarts"],
  define(command) {
    command.addArgument(new Argument("[name]").choices(Object.keys(DEMOS)).default("push")).action(demo);
  },
};
