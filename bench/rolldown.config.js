import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";

const FOLDER = import.meta.dirname;
const SUITES = "virtual:suites";

/** Each file here that exports `suite` is one, under the file's name. */
function suiteLoaders() {
  const loaders = readdirSync(FOLDER)
    .filter((file) => file.endsWith(".ts"))
    .map((file) => join(FOLDER, file))
    .filter((path) => /^export const suite\b/m.test(readFileSync(path, "utf8")))
    .map((path) => `[${JSON.stringify(basename(path, ".ts"))}, () => import(${JSON.stringify(path)})]`);
  return `export default new Map([${loaders.join(", ")}]);`;
}

const benchmark = {
  input: ["main.ts", "runner.ts", "dbos.ts"].map((file) => join(FOLDER, file)),
  platform: "node",
  external: (id) => !/^[./\0]/.test(id) && id !== SUITES,
  plugins: [
    {
      name: "suites",
      resolveId: (id) => (id === SUITES ? `\0${SUITES}` : null),
      load: (id) => (id === `\0${SUITES}` ? suiteLoaders() : null),
    },
  ],
  output: { dir: join(FOLDER, "../build/bench"), format: "esm", cleanDir: true },
};

/** The library looks for its threads in a folder `node` beside its own. */
const threads = {
  ...benchmark,
  input: join(FOLDER, "../src/node/verify-worker.ts"),
  output: { ...benchmark.output, dir: join(FOLDER, "../build/node") },
};

export default [benchmark, threads];
