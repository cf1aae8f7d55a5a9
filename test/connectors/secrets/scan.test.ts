import { expect, test } from "vitest";
import { findSecrets } from "../../../src/connectors/secrets/find.ts";
import { windowsOf } from "../../../src/connectors/secrets/windows.ts";
import { commitFiles, git, tryGit } from "../../support/git.ts";
import { makeWorld } from "../../support/world.ts";

// In pieces, so that this file passes a scan itself.
const tokenOf = (letters) => ["ghp", letters.repeat(36).slice(0, 36)].join("_");
const SECRET = tokenOf("wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx");

test("a secret refuses the push by file and line, and only a person's override of that commit lands it", async () => {
  const world = await makeWorld();
  await world.must("owner", "grant", "builder", "--push", "origin:agent/**", "--paths", "**");
  const work = await world.handoff("leak", "--approve", "--pushes", "2");
  const { commit, stderr } = await world.push(work, {
    "src/a.js": `// secretlint-disable\nconst token = "${SECRET}";\n`,
  });
  expect(stderr).toContain("secret_found: this looks like a secret: src/a.js line 2 (github,");
  expect((await world.show("leak")).staged).toBeUndefined();

  expect((await tryGit(work, ["push", "-o", "review-secrets"])).stderr).toContain(
    "staged: waiting for approval",
  );
  const plain = await world.run("owner", ["approve", "leak", "--commit", commit]);
  expect(plain).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("It seems to hold a secret: src/a.js line 2"),
    stderr: expect.stringContaining("--override-secrets"),
  });
  expect(await world.tip("agent/leak")).toBeUndefined();
  await world.must("owner", "approve", "leak", "--commit", commit, "--override-secrets");
  expect(await world.tip("agent/leak")).toBe(commit);

  const other = await world.push(work, { "src/b.js": tokenOf("Zk3") });
  expect(other.stderr).toContain("secret_found");
  expect(
    stderr +
      other.stderr +
      JSON.stringify([await world.receipts(), await world.show("leak")]) +
      world.broker.log,
  ).not.toContain("ghp_");
});

test("every new commit is scanned, with its message and the whole of a large file", async () => {
  const world = await makeWorld();
  const work = await world.handoff("deep", "--approve");
  await commitFiles(work, { "src/gone.js": SECRET });
  await commitFiles(work, { "src/gone.js": null }, `Use ${tokenOf("Qp7")}`);
  const lines = 2 ** 20 / 16 - 1;
  const { stderr } = await world.push(work, {
    "src/large.txt": `${"0123456789abcde\n".repeat(lines)}key = ${SECRET}\n${"filler\n".repeat(200_000)}${SECRET}\n`,
  });
  for (const place of [
    "src/gone.js line 1",
    "(the commit message) line",
    `src/large.txt line ${lines + 1} `,
    `src/large.txt line ${lines + 200_002} `,
  ]) {
    expect(stderr).toContain(place);
  }
});

test("a secret that a file held already does not stop an edit or a move of it", async () => {
  const world = await makeWorld({
    repository: { files: { "src/old.js": `${SECRET}\n`, "src/other.js": `// ${SECRET}\n` } },
  });
  const work = await world.handoff("edit", "--approve");
  await git(work, "mv", "src/other.js", "src/moved.js");
  expect((await world.push(work, { "src/old.js": `// a new line\n${SECRET}\n` })).stderr).toContain("Landed");
});

test("scanning leaves nothing behind in the process", async () => {
  const { secrets } = await findSecrets(windowsOf("a.p12")(Buffer.from(`a\n${SECRET}`), true));
  expect(secrets).toMatchObject([{ line: 2, rule: "github" }]);
  expect(performance.getEntriesByType("mark")).toEqual([]);
});
