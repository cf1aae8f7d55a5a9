import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pinFaults } from "../../src/checker/artifacts.ts";
import { openWorkspace, resolveInside } from "../../src/node/workspace.ts";
import { scratch } from "../support/cli.ts";
import { sha256 } from "../support/packets.ts";

function tree() {
  const top = scratch();
  const root = join(top, "work");
  for (const folder of ["work/docs/deep", "work-other"]) mkdirSync(join(top, folder), { recursive: true });
  for (const file of ["work/a", "work/docs/a", "work/..a", "work/a#b", "work-other/a"])
    writeFileSync(join(top, file), file);
  const links = {
    near: "docs/a",
    absolute: join(root, "a"),
    deep: "docs/deep",
    out: "../work-other",
    dangling: "../gone",
    loop: "loop",
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, name));
  symlinkSync(root, join(top, "alias"));
  execFileSync("mkfifo", [join(root, "pipe")]);
  return { top, root };
}

test("finds what stays inside, also when the workspace is itself behind a link", () => {
  const workspace = openWorkspace(join(tree().top, "alias"));
  const found = {
    "./a": "work/a",
    "..a": "work/..a",
    "a#b": "work/a#b",
    "docs/../a": "work/a",
    "../work/a": "work/a",
    near: "work/docs/a",
    absolute: "work/a",
    "deep/../a": "work/docs/a",
    "out/../work/a": "work/a",
  };
  for (const [path, content] of Object.entries(found))
    expect(workspace.find(path).sha256, path).toBe(sha256(content));
});

test("refuses what leads out, whether or not it exists", () => {
  const { root } = tree();
  const paths = [
    "",
    "..",
    "../gone",
    "../work-other/a",
    "out/a",
    "out/gone",
    "gone/../out/a",
    "dangling",
    "loop",
    "~",
    "a\0",
    join(root, "a"),
  ];
  for (const path of paths) {
    expect([openWorkspace(root).find(path), resolveInside(root, path)], path).toEqual(["escapes", undefined]);
  }
});

test("only a regular file is there", () => {
  const { root } = tree();
  for (const path of [".", "docs", "pipe", "gone", "a/b", "n".repeat(300)])
    expect(openWorkspace(root).find(path), path).toBe("missing");
  expect(openWorkspace(join(root, "gone")).find("a")).toBe("missing");
});

test("resolves to the real path", () => {
  const { top, root } = tree();
  expect(resolveInside(join(top, "alias"), "deep/new")).toBe(join(root, "docs/deep/new"));
});

test("hashes a file of many pieces, afresh each time, and never an unpinned one", () => {
  const root = scratch();
  const workspace = openWorkspace(root);
  for (const content of ["abc".repeat(400_000), ""]) {
    writeFileSync(join(root, "data"), content);
    expect(workspace.find("data").sha256).toBe(sha256(content));
  }
  truncateSync(join(root, "data"), 2 ** 40);
  expect(pinFaults(workspace, "data", undefined, {})).toEqual([]);
});
