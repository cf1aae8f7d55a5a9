#!/usr/bin/env node
// Finding and compiling modules is most of a one-shot command's time. So the command's own chunks are loaded
// here, from the bytecode that the build left beside each. V8 ignores the bytecode of another version.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Script } from "node:vm";

const OPENING = "(function (exports, require, module, __filename, __dirname) {";

const WITH_OWN_BUNDLE = ["check", "mcp"];

const loaded = new Map<string, { exports: unknown }>();

function load(filename: string): unknown {
  const known = loaded.get(filename);
  if (known) return known.exports;
  const chunk = { exports: {} };
  loaded.set(filename, chunk);
  const folder = dirname(filename);
  // The build compiles the same text, wrapped in the same way.
  const source = `${OPENING}${readFileSync(filename, "utf8")}\n})`;
  const run = new Script(source, { filename, cachedData: readFileSync(`${filename}.v8`) }).runInThisContext();
  run(
    chunk.exports,
    (id: string) => (id.startsWith(".") && id.endsWith(".cjs") ? load(join(folder, id)) : require(id)),
    chunk,
    filename,
    folder,
  );
  return chunk.exports;
}

const [, , command = ""] = process.argv;
load(`${__dirname}/${WITH_OWN_BUNDLE.includes(command) ? `${command}/` : ""}program.cjs`);
