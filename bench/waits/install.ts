// From `npm install` of the tarball, with an empty cache and no compiler, to the end of the demo.
import { execFileSync } from "node:child_process";
import { type Bench, figure } from "../support/bench.ts";

export async function installation(bench: Bench): Promise<void> {
  const args = ["scripts/try-install.js", "--cold", "--json", "project"];
  const { packages, install, demo } = JSON.parse(execFileSync(process.execPath, args, { encoding: "utf8" }));
  bench.report({
    name: "From npm install of the tarball to the end of the demo, with an empty cache",
    measured: `${figure(install)} s to install ${packages} packages, and ${figure(demo)} s for the demo`,
    result: { value: install + demo, unit: "s", atMost: 20 },
  });
}
