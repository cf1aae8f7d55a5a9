import { randomBytes } from "node:crypto";
import { chmodSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { buildRoleOf } from "../../../src/connectors/git/inspect/build-files.ts";
import { commitFiles, git } from "../../support/git.ts";
import { project, propose } from "./harness.ts";

const lines = (count, word = "line") => Array.from({ length: count }, (_, n) => `${word} ${n}\n`).join("");
const many = (count, content) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`old/${n}.txt`, content?.(n) ?? null]));
const url = (password, host) => ["https://deploy", `${password}@${host}/a\n`].join(":");

test.each([
  [
    "dependencies",
    "web/Package.JSON go.sum a/Cargo.lock requirements-dev.txt requirements/ci.in vendor/a/b.go",
  ],
  ["build_scripts", "Makefile a/rules.mk Dockerfile.dev compose.prod.yaml .husky/pre-commit lib/BUILD"],
  [undefined, "src/lock.ts docs/requirements.md src/package.json.ts build/index.js lock src/build README.md"],
])("files are told by their role: %s", (role, paths) => {
  for (const path of paths.split(" ")) expect(buildRoleOf(path), path).toBe(role);
});

test("each kind of change has its flag, and an ordinary one has none", async () => {
  const files = { "a.js": "a\n", "long.txt": lines(600), "logo.png": "\0old", ...many(10, (n) => `${n}\n`) };
  const setting = await project({ files });
  const { work, head } = setting;
  const commit = (changed) => commitFiles(work, changed);
  const cases = [
    [[], () => commit({ "a.js": "b\n", "new.js": lines(300), "logo.png": null })],
    [[], () => commit({ "long.txt": null, "moved.txt": `${lines(600)}more\n` })],
    [[], () => git(work, "mv", "old", "new").then(() => commit({}))],
    [["dependencies", "build_scripts"], () => commit({ "go.mod": "module a\n", Makefile: "all:\n" })],
    [["binary"], () => commit({ "logo.png": "\0new" })],
    [["binary"], () => commit({ "tab\tname": "\0" }).then(() => commit({ "tab\tname": null }))],
    [["link"], () => symlinkSync("a.js", join(work, "link")) ?? commit({})],
    [["executable"], () => chmodSync(join(work, "a.js"), 0o755) ?? commit({})],
    [
      ["submodule"],
      async () => {
        await git(work, "update-index", "--add", "--cacheinfo", `160000,${head},module`);
        await git(work, "commit", "--quiet", "--message", "Add a module");
      },
    ],
    [["deletes_much"], () => commit({ "long.txt": "short\n" })],
    [["deletes_much"], () => commit(many(10))],
    [["large"], () => commit({ "new.js": lines(2000) })],
    [["large"], () => commit({ "one-line.js": randomBytes(1_200_000).toString("hex") })],
    [
      ["binary"],
      async () => {
        const side = await commit({ "side.js": "side\n" });
        await git(work, "reset", "--quiet", "--hard", head);
        await git(work, "merge", "--no-ff", "--no-commit", side);
        await commit({ "slipped.bin": "\0" });
      },
    ],
  ];
  for (const [expected, change] of cases) {
    await git(work, "reset", "--quiet", "--hard", head);
    await change();
    expect(
      (await propose(setting)).flags.map(({ name }) => name),
      String(change),
    ).toEqual(expected);
  }
});

test("a doubtful secret is a flag for a person, and no number of them hides a certain one", async () => {
  const setting = await project();
  await commitFiles(setting.work, { "a.js": url("opensesame", "shop.io").repeat(150) });
  const doubtful = await propose(setting, { scanForSecrets: true });
  expect(doubtful.findings).toEqual([]);
  expect(doubtful.flags).toEqual([
    { name: "doubtful_secret", needs_person: true, message: expect.stringContaining("a.js line 1 ") },
  ]);
  expect(JSON.stringify(doubtful.flags)).not.toContain("opensesame");

  await commitFiles(setting.work, { "b.js": url("q7Zk2LmP9xVt4RbW", "shop.io") });
  expect((await propose(setting, { scanForSecrets: true })).findings).toMatchObject([{ path: "b.js" }]);
});
