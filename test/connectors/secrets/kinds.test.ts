import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findSecrets } from "../../../src/connectors/secrets/find.ts";
import { PIECE_BYTES, windowsOf } from "../../../src/connectors/secrets/windows.ts";
import { git } from "../../support/git.ts";
import { makeWorld } from "../../support/world.ts";
import { DOUBTFUL, LOOK_ALIKES, SECRETS } from "./made-up-secrets.ts";

const ENCODINGS = {
  "UTF-8": (text) => Buffer.from(text),
  "UTF-8 with a mark": (text) => Buffer.from(`\ufeff${text}`),
  "UTF-16LE": (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
  "UTF-16BE": (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
  "UTF-16 with no mark": (text) => Buffer.from(text, "utf16le"),
};

async function scan(bytes, path = "notes.txt") {
  return (await findSecrets(windowsOf(path)(bytes, true))).secrets;
}

test.each(SECRETS)("%s is found in every encoding", async (_, rule, text, path) => {
  for (const [name, encode] of Object.entries(ENCODINGS)) {
    const secrets = await scan(encode(`Café\n${text}\n`), path);
    expect(
      secrets.filter(({ isDoubtful }) => !isDoubtful).map((secret) => secret.rule),
      name,
    ).toContain(rule);
  }
});

test.each(DOUBTFUL)("%s is doubtful", async (_, text, path) => {
  const secrets = await scan(Buffer.from(`${text}\n`), path);
  expect(new Set(secrets.map(({ isDoubtful }) => isDoubtful))).toEqual(new Set([true]));
});

test.each(LOOK_ALIKES)("%s passes", async (_, text, path) => {
  for (const encode of Object.values(ENCODINGS)) expect(await scan(encode(`${text}\n`), path)).toEqual([]);
});

test("the manual, the lock file and these tests pass", async () => {
  const pages = readdirSync("docs").filter((name) => name.endsWith(".md"));
  const files = [
    "README.md",
    "package-lock.json",
    "test/connectors/secrets/made-up-secrets.ts",
    "src/connectors/secrets/rules.ts",
  ];
  for (const file of [...files, ...pages.map((name) => `docs/${name}`)])
    expect(await scan(readFileSync(file), file), file).toEqual([]);
});

async function grantedWork(options = {}) {
  const world = await makeWorld(options);
  await world.must("owner", "grant", "builder", "--push", "origin:agent/**", "--paths", "**", "--start");
  const { checkout } = await world.must("builder", "start", "Tidy up", "--clone", "work");
  return { world, work: checkout.dir, branch: checkout.branch };
}

test("under a grant, a home's public files land and its secret ones are refused", async () => {
  const { world, work, branch } = await grantedWork();
  const read = (...path) => readFileSync(join(world.home, ...path), "utf8");
  const secret = {
    "identity.json": ENCODINGS["UTF-16LE"](read("identities", "builder.json")),
    "broker-key.json": ENCODINGS["UTF-16BE"](read("keys", readdirSync(join(world.home, "keys"))[0])),
    "git-config": readFileSync(join(work, ".git/config")),
  };
  const { stderr } = await world.push(work, secret);
  expect(stderr).toContain("secret_found");
  for (const name of Object.keys(secret)) expect(stderr).toContain(`${name} line`);
  expect(await world.tip(branch)).toBeUndefined();

  await git(work, "reset", "--quiet", "--hard", "HEAD^");
  const landed = await world.push(work, {
    "broker.pub.json": read("broker.pub.json"),
    "waybill.json": read("waybill.json"),
    "registry.json": (await world.run("owner", ["registry", "export"])).stdout,
    "receipts.jsonl": (await world.run("owner", ["receipts", "export"])).stdout,
  });
  expect(landed.stderr).toContain("Landed");
  expect(await world.tip(branch)).toBe(landed.commit);
});

test("a secret across two pieces of a file is found once, at its line, and is the same secret when it moves", async () => {
  const [, , token] = SECRETS.find(([kind]) => kind === "a PyPI token");
  const lines = PIECE_BYTES / 2 / 4 - 25;
  const text = `${"上上上\n".repeat(lines)}${token}\n`;
  const encode = ENCODINGS["UTF-16BE"];
  const { world, work } = await grantedWork({ repository: { files: { "old.txt": encode(`${token}\n`) } } });
  const { stderr } = await world.push(work, { "old.txt": encode(`${text}\n`), "new.txt": encode(text) });
  expect(stderr.match(/\w+\.txt line \d+/g)).toEqual([`new.txt line ${lines + 1}`]);
});
