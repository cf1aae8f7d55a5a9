#!/usr/bin/env node
// Finding and compiling modules is most of a one-shot command's time. So the command's own chunks are loaded
// here, from the bytecode that the build left beside each. V8 ignores the bytecode of another version.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Script } from "node:vm";

const OPENING = Buffer.from("(function (exports, require, module, __filename, __dirname) {");
const CLOSING = Buffer.from("\n})");

const loaded = new Map<string, { exports: unknown }>();

function load(filename: string): unknown {
  const known = loaded.get(filename);
  if (known) return known.exports;
  const chunk = { exports: {} };
  loaded.set(filename, chunk);
  const folder = dirname(filename);
  // The build compiles the same text, wrapped in the same way. Joined as bytes, it is put on the heap only once.
  const source = Buffer.concat([OPENING, readFileSync(filename), CLOSING]).toString();
  const run = new Script(source, { filename, cachedData: readFileSync(`${filename}.v8`) }).runInThisContext();
  run(
    chunk.exports,
    (id: string) => (/^\..*\.cjs$/.test(id) ? load(join(folder, id)) : require(id)),
    chunk,
    filename,
    folder,
  );
  return chunk.exports;
}

load(join(__dirname, process.argv[2] === "check" ? "check/program.cjs" : "program.cjs"));
