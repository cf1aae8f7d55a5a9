// `waybill run true` with the broker up, against the command of the sandbox library that the wall is built on.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Bench } from "../support/bench.ts";
import { durationOf, interleave, timeOnce, timeRatio } from "../support/measure.ts";
import { git, node, ROOT, waybill } from "../support/processes.ts";

const LIBRARY_COMMAND = join(ROOT, "node_modules/@anthropic-ai/sandbox-runtime/dist/cli.js");

/** Much the same wall. Waybill needs no ripgrep, so the library is spared its search. */
const settingsFor = (home: string, checkout: string) => ({
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [home], allowRead: [checkout], allowWrite: [checkout], denyWrite: [] },
  ripgrep: { command: "true" },
});

export async function laterRun(bench: Bench): Promise<void> {
  const [home, origin] = [bench.folder("person"), bench.folder("origin")];
  const [cwd, settings] = [join(home, "project"), join(origin, "sandbox.json")];
  await git(origin, "init", "--quiet", "--bare");
  await git(home, "clone", "--quiet", origin, cwd);
  writeFileSync(settings, JSON.stringify(settingsFor(home, cwd)));
  const options = { cwd, env: { HOME: home, XDG_CONFIG_HOME: undefined, XDG_STATE_HOME: undefined } };
  bench.defer(() => waybill(["stop"], options));
  await waybill(["run", "--yes", "true"], { cwd, env: { ...options.env, WAYBILL_PASSPHRASE: "benchmark" } });

  const { library, command } = await interleave(
    {
      library: () => timeOnce(() => node([LIBRARY_COMMAND, "--settings", settings, "true"], options)),
      command: () => timeOnce(() => waybill(["run", "true"], options)),
    },
    bench.upTo(21),
  );
  bench.report({
    name: "`waybill run true`, the broker up",
    measured: `${durationOf(command)}; the library ${durationOf(library)}`,
    result: { value: timeRatio(command, library), unit: "× the sandbox library's command", atMost: 1.5 },
  });
}
