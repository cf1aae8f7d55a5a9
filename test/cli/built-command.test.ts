import { spawnSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { BIN, scratch } from "../support/cli.ts";

test.each([
  ["check", "check/program.cjs", ["no-such-packet.json"], "the packet"],
  ["explain", "commands/explain.cjs", ["--help"], "waybill explain "],
])(
  "an edit to the built %s takes effect, even one that keeps the file's length",
  (command, name, args, words) => {
    const folder = scratch();
    cpSync(dirname(BIN), folder, { recursive: true });
    const printed = () =>
      spawnSync(process.execPath, [join(folder, "waybill.cjs"), command, ...args], { encoding: "utf8" })
        .stdout;
    expect(printed()).toContain(words);
    const file = join(folder, name);
    writeFileSync(file, readFileSync(file, "utf8").replaceAll(words, words.toUpperCase()));
    expect(printed()).toContain(words.toUpperCase());
  },
);
