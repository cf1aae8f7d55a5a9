import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { BIN, scratch } from "../support/cli.ts";

test.each([
  ["check", "check/program.cjs"],
  ["explain", "commands/explain.cjs"],
])("an edit to the built %s takes effect, even one that keeps the file's length", (command, name) => {
  const folder = scratch();
  cpSync(dirname(BIN), folder, { recursive: true });
  const help = () =>
    execFileSync(process.execPath, [join(folder, "waybill.cjs"), command, "--help"], { encoding: "utf8" });
  const example = `waybill ${command} `;
  expect(help()).not.toContain(example.toUpperCase());
  const file = join(folder, name);
  writeFileSync(file, readFileSync(file, "utf8").replaceAll(example, example.toUpperCase()));
  expect(help()).toContain(example.toUpperCase());
});
