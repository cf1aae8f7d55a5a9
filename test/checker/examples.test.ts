import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch, waybill } from "../support/cli.ts";
import { codesOf } from "../support/packets.ts";

const examples = join(import.meta.dirname, "../../examples");

function contentsOf(folder) {
  const names = readdirSync(folder, { recursive: true }).filter((name) => /\.json$|^workspace\//.test(name));
  return Object.fromEntries(names.map((name) => [name, readFileSync(join(folder, name), "utf8")]));
}

test("the script writes the examples byte for byte", () => {
  const folder = scratch();
  execFileSync(process.execPath, [join(examples, "make.js"), folder]);
  expect(contentsOf(folder)).toEqual(contentsOf(examples));
});

test.each(readdirSync(join(examples, "packets")))(
  "%s gets the README's verdict, even far ahead",
  async (name) => {
    const rows = readFileSync(join(examples, "README.md"), "utf8").split("\n");
    const promised = rows
      .find((row) => row.startsWith(`| \`${name}\``))
      .split("`")
      .at(-2);
    const flags = ["--registry", "registry.json", "--workspace", "workspace", "--now", "9000-01-01T00:00Z"];
    const { code, json } = await waybill(["check", `packets/${name}`, ...flags], { cwd: examples });
    expect([code, codesOf(json)]).toEqual(promised === "ACCEPT" ? [0, []] : [2, [promised]]);
  },
);
