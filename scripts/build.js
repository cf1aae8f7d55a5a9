// Builds the library with tsc, the sites with Vite, and the command as CommonJS chunks,
// which Node starts much sooner than ESM.

import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "rolldown";
import { build as buildSite } from "vite";
import { sites } from "../web/vite.config.js";

/** On the start-up path of one-shot commands, where loading them file by file would dominate. */
const BUNDLED = ["commander", "zod", "kysely", "@opentelemetry/api"];

const isOurs = (id) => /^[./\0]/.test(id);
const isBundled = (id) => isOurs(id) || BUNDLED.some((name) => `${id}/`.startsWith(`${name}/`));
const commands = readdirSync("src/cli/commands").map((file) => [
  `commands/${basename(file, ".ts")}`,
  `src/cli/commands/${file}`,
]);

function bundle(dir, input) {
  return build({
    input,
    platform: "node",
    external: (id) => !isBundled(id),
    output: {
      dir,
      format: "cjs",
      entryFileNames: "[name].cjs",
      chunkFileNames: "chunks/[name]-[hash].cjs",
      dynamicImportInCjs: false,
      comments: false,
    },
  });
}

rmSync("dist", { recursive: true, force: true });
execFileSync("node_modules/.bin/tsc", ["-p", "tsconfig.build.json"], { stdio: "inherit" });

await bundle("dist/bin", {
  waybill: "src/cli/waybill.ts",
  program: "src/cli/entries/any.ts",
  "worker/runner": "src/integrations/worker/runner.ts",
  "node/verify-worker": "src/node/verify-worker.ts",
  "connectors/inspection-worker": "src/connectors/inspection-worker.ts",
  ...Object.fromEntries(commands),
});
await bundle("dist/bin/check", { program: "src/cli/entries/check.ts" });

// The wall's two processes start with every `waybill run`. The sandbox library stays as it was installed.
for (const name of ["keeper", "inside"]) {
  await build({
    input: `src/wall/${name}.ts`,
    platform: "node",
    external: (id) => !isOurs(id),
    output: { file: `dist/bin/wall/${name}.cjs`, format: "cjs" },
  });
}

for (const site of sites) await buildSite(site);

const licences = BUNDLED.map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`);
writeFileSync("dist/bin/LICENSES.txt", licences.join("\n\n"));
chmodSync("dist/bin/waybill.cjs", 0o755);
