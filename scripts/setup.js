// Installs and builds whatever is out of date, so that any npm script can be the first one run.
import { execFileSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const run = (command, ...args) => execFileSync(command, args, { stdio: ["ignore", 2, 2] });
const filesUnder = (folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name));

if (modified("node_modules/.package-lock.json") < modified("package-lock.json")) {
  console.error("Installing dependencies.");
  run("npm", "ci", "--ignore-scripts");
}

const sources = ["package.json", "scripts/build.js", ...filesUnder("src"), ...filesUnder("web")];
if (modified("dist/bin/waybill.cjs") < Math.max(...sources.map(modified))) run("node", "scripts/build.js");
