import { join } from "node:path";

const here = (path) => join(import.meta.dirname, path);

const benchmark = {
  input: ["main.ts", "run-suite.ts", "floors/dbos.ts", "worst-inputs/bystander.ts"].map(here),
  platform: "node",
  external: (id) => !/^[./\0]/.test(id),
  output: { dir: here("../build/bench"), format: "esm", cleanDir: true },
};

/** The library looks for its threads in a folder `node` beside its own. */
const threads = {
  ...benchmark,
  input: here("../src/node/verify-worker.ts"),
  output: { ...benchmark.output, dir: here("../build/node") },
};

export default [benchmark, threads];
