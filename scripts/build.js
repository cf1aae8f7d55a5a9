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
const isOneOf = (names, id) => names.some((name) => `${id}/`.startsWith(`${name}/`));
/** Each is a default export of an ES module, which the bundle's `require` would not find. */
const GRAMMAR = /^refractor\/(?!core$)/;
const isBundled = (id) => isOurs(id) || isOneOf(BUNDLED, id) || GRAMMAR.test(id);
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

/**
 * Loading the sandbox library file by file is a sixth of a start. Its programs stay where it was installed, so its
 * files keep their own addresses. It needs node-forge only to open TLS connections, which the wall never does.
 */
const SANDBOX = ["@anthropic-ai/sandbox-runtime", "@pondwader/socks5-server"];
const sandboxLibrary = {
  name: "sandbox-library",
  resolveId: (id) => (id === "node-forge" ? "\0no-forge" : null),
  load: (id) => (id === "\0no-forge" ? "export default { asn1: {}, pki: {} }" : null),
  transform(code, id) {
    const file = JSON.stringify(id.split("/node_modules/").at(-1));
    const address = `require("node:url").pathToFileURL(require.resolve(${file})).href`;
    return id.includes(SANDBOX[0]) ? code.replaceAll("import.meta.url", address) : null;
  },
};

// The wall's two processes start with every `waybill run`.
for (const name of ["keeper", "inside"]) {
  await build({
    input: `src/wall/${name}.ts`,
    platform: "node",
    external: (id) => !isOurs(id) && id !== "node-forge" && !isOneOf(SANDBOX, id),
    plugins: [sandboxLibrary],
    output: { file: `dist/bin/wall/${name}.cjs`, format: "cjs" },
  });
}

for (const site of sites) await buildSite(site);

const licences = [...BUNDLED, ...SANDBOX].map(
  (name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`,
);
licences.push(`refractor\n\n${readFileSync("node_modules/refractor/license", "utf8")}`);
writeFileSync("dist/bin/LICENSES.txt", licences.join("\n\n"));
chmodSync("dist/bin/waybill.cjs", 0o755);
