import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../support/cli.ts";

const SCRIPT = join(import.meta.dirname, "../../scripts/check-imports.js");

test.each([
  [
    "a circle",
    { "node/a.ts": "./b.ts", "node/b.ts": "./c.ts", "node/c.ts": "./a.ts" },
    "a circle of imports",
  ],
  ["an import that points up", { "decide/a.ts": "../broker/b.ts" }, "points up"],
  ["a kind of effect in the protocol", { "broker/commit/a.ts": "../../connectors/git/b.ts" }, "names a kind"],
  [
    "nothing in two ways to one file",
    { "cli/a.ts": "./c.ts", "cli/b.ts": "./c.ts", "cli/c.ts": "../node/d.ts" },
    "",
  ],
])("the linter refuses %s", (_, imports, fault) => {
  const cwd = scratch();
  for (const [file, specifier] of Object.entries(imports)) {
    mkdirSync(dirname(join(cwd, "src", file)), { recursive: true });
    writeFileSync(join(cwd, "src", file), `import type { A } from "${specifier}";\n`);
  }
  const { status, stdout } = spawnSync(process.execPath, [SCRIPT], { cwd, encoding: "utf8" });
  expect([status, stdout]).toEqual([fault ? 1 : 0, expect.stringContaining(fault)]);
});
