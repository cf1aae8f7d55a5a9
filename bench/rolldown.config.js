import { join } from "node:path";

const here = (path) => join(import.meta.dirname, path);

const benchmark = {
  input: [
    "main.ts",
    "run-suite.ts",
    "floors/dbos.ts",
    "floors/sodium-alone.ts",
    "worst-inputs/bystander.ts",
  ].map(here),
  platform: "node",
  external: (id) => !/^[./\0]/.test(id),
  output: { dir: here("../build/bench"), format: "esm", cleanDir: true },
};

/** The library looks for its threads in folders beside its own. */
const thread = (folder, name) => ({
  ...benchmark,
  input: here(`../src/${folder}/${name}.ts`),
  output: { ...benchmark.output, dir: here(`../build/${folder}`) },
});

export default [benchmark, thread("node", "verify-worker"), thread("connectors", "inspection-worker")];
