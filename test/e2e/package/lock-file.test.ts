import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

const inRoot = (path) => new URL(`../../../${path}`, import.meta.url);
const packages = Object.entries(JSON.parse(readFileSync(inRoot("package-lock.json"), "utf8")).packages);
const SYSTEMS = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64"];

test("no package that users install needs its install script", () => {
  for (const [path, { dev, hasInstallScript }] of packages) {
    if (dev || !hasInstallScript) continue;
    // This one script does nothing where the package holds a binary, which the package also finds without it.
    const { scripts } = JSON.parse(readFileSync(inRoot(`${path}/package.json`), "utf8"));
    expect([path, scripts.preinstall, scripts.install, scripts.postinstall]).toEqual([
      path,
      undefined,
      "node-gyp-build",
      undefined,
    ]);
    expect(readdirSync(inRoot(`${path}/prebuilds`))).toEqual(expect.arrayContaining(SYSTEMS));
  }
});

test("every package comes from the default registry, and has a checksum", () => {
  const odd = packages.filter(
    ([path, { resolved, integrity, inBundle }]) =>
      path && !inBundle && (!integrity || (resolved && !resolved.startsWith("https://registry.npmjs.org/"))),
  );
  expect(odd).toEqual([]);
});
