import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { tempFolder } from "../../support/git.ts";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const { dependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const tool = (name) => join(ROOT, "node_modules/.bin", name);
const project = tempFolder();
const tarball = join(project, "waybill.tgz");
const installed = join(project, "node_modules/waybill");

async function run(program, args, cwd = project) {
  const { stdout } = await promisify(execFile)(program, args, { cwd }).catch((error) =>
    Promise.reject(new Error(error.message + error.stdout)),
  );
  return stdout;
}

// The packed files, outside the checkout, beside only the dependencies that the package declares.
beforeAll(async () => {
  // From a copy, since npm would run the build again in the checkout that other tests are using.
  const copy = tempFolder();
  await run(
    "cp",
    ["-R", ..."README.md LICENSE CHANGELOG.md dist docs examples plugins".split(" "), copy],
    ROOT,
  );
  const { scripts: _, ...manifest } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  writeFileSync(join(copy, "package.json"), JSON.stringify(manifest));
  await run("mv", [join(copy, (await run("npm", ["pack", "--silent"], copy)).trim()), tarball]);
  mkdirSync(installed, { recursive: true });
  await run("tar", ["-xzf", tarball, "--strip-components=1", "-C", installed]);
  for (const name of [...Object.keys(dependencies), "@types/node"]) {
    mkdirSync(dirname(join(project, "node_modules", name)), { recursive: true });
    symlinkSync(join(ROOT, "node_modules", name), join(project, "node_modules", name));
  }
});

test("publint and attw find nothing wrong", async () => {
  expect(await run(tool("publint"), ["run", tarball, "--strict"])).toContain("All good");
  await run(tool("attw"), [tarball, "--profile", "esm-only", "--no-definitely-typed"]);
});

test("the demo runs from it, and its sites are in it", async () => {
  expect(await run(process.execPath, [join(installed, "dist/bin/waybill.cjs"), "demo"])).toContain("Landed");
  for (const site of ["console", "playground"])
    expect(readFileSync(join(installed, "dist/web", site, "index.html"), "utf8")).toContain("<script");
});

test("its imports are typed, and run", async () => {
  const program = `
    import { check, type Verdict } from "waybill";
    import { Client } from "waybill/client";
    import { connectorContract } from "waybill/connector";
    const verdict: Verdict = check("{}");
    // @ts-expect-error The API has no such endpoint.
    const mistake = (client: Client) => client.call("launch", {});
    console.log(verdict.decision, typeof Client, typeof connectorContract, typeof mistake);`;
  writeFileSync(join(project, "use.mts"), program);
  await run(tool("tsc"), [
    "use.mts",
    "--strict",
    "--module",
    "nodenext",
    "--types",
    "node",
    "--skipLibCheck",
  ]);
  expect(await run(process.execPath, ["use.mjs"])).toBe("REJECT function function function\n");
});

test("where SQLite has no binary for the system, one line says which systems have one", async () => {
  // Nearer than the whole one.
  const bare = join(installed, "node_modules");
  onTestFinished(() => rmSync(bare, { recursive: true }));
  for (const part of ["@photostructure/sqlite/package.json", "@photostructure/sqlite/dist", "node-gyp-build"])
    cpSync(join(ROOT, "node_modules", part), join(bare, part), { recursive: true });
  const check = ["check", "examples/packets/valid.json", "--ledger", join(project, "claims.db")];
  await expect(run(process.execPath, ["dist/bin/waybill.cjs", ...check], installed)).rejects.toThrow(
    /SQLite does not load on this system \(No native build.*glibc 2\.29 or later/,
  );
});
