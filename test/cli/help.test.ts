import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PAGES } from "../../scripts/reference.js";
import { waybill } from "../support/cli.ts";

const COMMANDS = readdirSync(join(import.meta.dirname, "../../src/cli/commands")).map((file) =>
  file.slice(0, -3),
);
const listedIn = (help) => help.match(/(?<=^ {2})(?!help\b)[a-z]+(?= .* {2}| {2})/gm);

test("the help lists eight commands, and says where the others are", async () => {
  const [flag, word, bare] = await Promise.all([waybill(["--help"]), waybill(["help"]), waybill([])]);
  expect(listedIn(flag.stdout)).toEqual([
    "demo",
    "run",
    "status",
    "approve",
    "deny",
    "console",
    "grant",
    "hold",
  ]);
  expect(flag.stdout).toContain(`waybill help all to see the other ${COMMANDS.length - 8} commands`);
  expect([flag.code, word.code, word.stdout]).toEqual([0, 0, flag.stdout]);
  expect([bare.code, bare.stderr]).toEqual([1, flag.stdout]);
});

test("help all, the reference and the first Tab each have every command", async () => {
  expect(listedIn((await waybill(["help", "all"])).stdout).sort()).toEqual(COMMANDS.toSorted());
  const offered = (await waybill(["__complete", "bash", "waybill ", ""])).stdout.trim().split("\n");
  expect(offered.sort()).toEqual([...COMMANDS, "help", "words"].sort());
  for (const name of COMMANDS) expect(PAGES["docs/cli.md"]).toMatch(new RegExp(`^### ${name}\\b`, "m"));
});

test("a mistyped command is matched against them all", async () => {
  expect((await waybill(["recipts"])).stderr).toContain("Did you mean receipts?");
});
