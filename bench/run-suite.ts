// The process of one suite. It sends its rows to main.ts.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { SUITES } from "./suites.ts";
import { Seeded } from "./support/seeded.ts";

const [name = "", seed, scaleText, scratch = ""] = process.argv.slice(2);
const scale = Number(scaleText);
const cleanUps: (() => unknown)[] = [];

let cleaning: Promise<void> | undefined;

/** Once, however many signals ask, and past a step that fails: a later one may stop a server. */
function cleanUp(): Promise<void> {
  cleaning ??= (async () => {
    for (let next = cleanUps.pop(); next; next = cleanUps.pop())
      await Promise.resolve().then(next).catch(fail);
  })();
  return cleaning;
}

function fail(error: unknown): void {
  console.error(error);
  process.exitCode = 1;
}

for (const signal of ["SIGINT", "SIGTERM"])
  process.on(signal, () => cleanUp().finally(() => process.exit(1)));

try {
  const suite = await SUITES[name]?.();
  await suite?.({
    seeded: new Seeded(`${seed} ${name}`),
    scaled: (size) => Math.ceil(size * scale),
    upTo: (size, least = 3) => Math.max(least, Math.ceil(size * Math.min(1, scale))),
    folder: (prefix) => mkdtempSync(join(scratch, `${prefix}-`)),
    defer: (step) => void cleanUps.push(step),
    report: (row) => void process.send?.(row),
  });
} catch (error) {
  fail(error);
}
await cleanUp();
// The empty message follows the last row out.
process.send?.(null, () => process.exit());
