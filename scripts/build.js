// Builds the library with tsc, the sites with Vite, and the command as CommonJS chunks,
// which Node starts much sooner than ESM.
import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "rolldown";
import { build as buildSite } from "vite";
import { sites } from "../web/vite.config.js";

/** On the start-up path of one-shot commands, where loading them file by file would dominate. */
const BUNDLED = ["commander", "zod", "kysely"];

const isBundled = (id) => /^[./\0]/.test(id) || BUNDLED.some((name) => `${id}/`.startsWith(`${name}/`));
const entriesIn = (folder, prefix) =>
  readdirSync(folder).map((file) => [prefix + basename(file, ".ts"), `${folder}/${file}`]);

rmSync("dist", { recursive: true, force: true });
execFileSync("node_modules/.bin/tsc", ["-p", "tsconfig.build.json"], { stdio: "inherit" });

await build({
  input: Object.fromEntries([
    ["waybill", "src/cli/waybill.ts"],
    ["node/verify-worker", "src/node/verify-worker.ts"],
    ...entriesIn("src/cli/commands", "commands/"),
  ]),
  platform: "node",
  external: (id) => !isBundled(id),
  output: {
    dir: "dist/bin",
    format: "cjs",
    entryFileNames: "[name].cjs",
    chunkFileNames: "chunks/[name]-[hash].cjs",
    dynamicImportInCjs: false,
    comments: false,
  },
});

for (const site of sites) await buildSite(site);

const licences = BUNDLED.map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`);
writeFileSync("dist/bin/LICENSES.txt", licences.join("\n\n"));
chmodSync("dist/bin/waybill.cjs", 0o755);
