// Builds the library with tsc, the sites with Vite, and the command as CommonJS chunks,
// which Node starts much sooner than ESM.

import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { build } from "rolldown";
import { build as buildSite } from "vite";
import { sites } from "../web/vite.config.js";

/** On the start-up path of one-shot commands, where loading them file by file would dominate. */
const BUNDLED = ["commander", "zod", "kysely", "@opentelemetry/api"];

/** Loading the SDK was most of the start of `waybill mcp`. The broker, which faces the network, loads the installed one. */
const MCP_SDK = ["@modelcontextprotocol/server", "@modelcontextprotocol/core"];
/** The SDK's own build has these inside. */
const IN_MCP_SDK = [
  "ajv",
  "ajv-formats",
  "content-type",
  "fast-deep-equal",
  "fast-uri",
  "json-schema-traverse",
];

const isAmong = (names, id) => /^[./\0]/.test(id) || names.some((name) => `${id}/`.startsWith(`${name}/`));
const entriesIn = (folder, prefix) =>
  readdirSync(folder).map((file) => [prefix + basename(file, ".ts"), `${folder}/${file}`]);

/** Commander loads this for subcommands that are programs of their own, and we have none. */
const withoutChildProcess = {
  name: "without-child-process",
  transform: (code, id) =>
    id.endsWith("commander/lib/command.js") ? code.replace(/require\(.node:child_process.\)/, "null") : null,
};

/** Compiles every function of a chunk now, wrapped as src/cli/waybill.ts will load it. */
function saveBytecode(file) {
  setFlagsFromString("--no-lazy");
  const script = new Script(
    `(function (exports, require, module, __filename, __dirname) {${readFileSync(file, "utf8")}\n})`,
    { filename: file },
  );
  // Bytecode is taken only under the flags that it was saved under.
  setFlagsFromString("--lazy");
  writeFileSync(`${file}.v8`, script.createCachedData());
}

rmSync("dist", { recursive: true, force: true });
execFileSync("node_modules/.bin/tsc", ["-p", "tsconfig.build.json"], { stdio: "inherit" });

async function buildChunks(dir, input, { minify = false, bundled = BUNDLED } = {}) {
  const { output: chunks } = await build({
    input,
    platform: "node",
    external: (id) => !isAmong(bundled, id),
    plugins: [withoutChildProcess],
    output: {
      dir,
      format: "cjs",
      entryFileNames: "[name].cjs",
      chunkFileNames: "chunks/[name]-[hash].cjs",
      dynamicImportInCjs: false,
      comments: false,
      minify,
    },
  });
  for (const { fileName } of chunks) saveBytecode(`${dir}/${fileName}`);
}

await buildChunks(
  "dist/bin",
  Object.fromEntries([
    ["program", "src/cli/entries/any.ts"],
    ["node/verify-worker", "src/node/verify-worker.ts"],
    ["node/signature-worker", "src/node/signature-worker.ts"],
    ["connectors/inspection-worker", "src/connectors/inspection-worker.ts"],
    ...entriesIn("src/cli/commands", "commands/"),
  ]),
);
// One letter beyond ASCII makes the whole text slower to decode, and twice the size in memory.
const minify = { compress: true, mangle: true, codegen: { removeWhitespace: true, asciiOnly: true } };
await buildChunks("dist/bin/check", { program: "src/cli/entries/check.ts" }, { minify });
await buildChunks(
  "dist/bin/mcp",
  { program: "src/cli/entries/mcp.ts" },
  { minify, bundled: [...BUNDLED, ...MCP_SDK] },
);

await build({
  input: "src/cli/waybill.ts",
  platform: "node",
  output: { file: "dist/bin/waybill.cjs", format: "cjs" },
});

// The wall's two processes start with every `waybill run`. The sandbox library stays as it was installed.
for (const name of ["keeper", "inside"]) {
  await build({
    input: `src/wall/${name}.ts`,
    platform: "node",
    external: (id) => !isAmong([], id),
    output: { file: `dist/bin/wall/${name}.cjs`, format: "cjs" },
  });
}

// Reading the bytecode of functions that it never calls was a tenth of what `check` added to Node's start.
const example =
  "examples/packets/valid.json --registry examples/registry.json --workspace examples/workspace";
execFileSync(
  process.execPath,
  `-r ./scripts/save-used-bytecode.cjs dist/bin/waybill.cjs check ${example}`.split(" "),
);

for (const site of sites) await buildSite(site);

const licences = [...BUNDLED, ...MCP_SDK, ...IN_MCP_SDK].map(
  (name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`,
);
writeFileSync("dist/bin/LICENSES.txt", licences.join("\n\n"));
chmodSync("dist/bin/waybill.cjs", 0o755);
