// Installs Waybill as a user would, with no compiler on PATH, and runs the demo. It prints one table row for each way.
// Usage: node scripts/try-install.js [--npm NPM-CLI.JS] [--tarball FILE] [--cold] [--json] WAY...
// The Node that runs this is the one that is tried. The tarball is packed from dist/, and the git URL gives HEAD.
import { execFileSync, spawnSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { parseArgs } from "node:util";

const ROOT = fileURLToPath(new URL("..", import.meta.url));

const { values: options, positionals: ways } = parseArgs({
  allowPositionals: true,
  options: {
    npm: { type: "string" },
    tarball: { type: "string" },
    cold: { type: "boolean" },
    json: { type: "boolean" },
  },
});

function onPath(name) {
  const found = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, name))
    .find(existsSync);
  if (!found) throw new Error(`${name} is not on PATH`);
  return realpathSync(found);
}

const work = realpathSync(mkdtempSync(join(tmpdir(), "waybill-install-")));
process.on("exit", () => rmSync(work, { recursive: true, force: true }));

const bin = join(work, "bin");
const programs = {
  node: process.execPath,
  npm: options.npm ? resolve(options.npm) : onPath("npm"),
  // Git's own scripts need the last three.
  ...Object.fromEntries(["git", "sh", "basename", "sed", "uname"].map((name) => [name, onPath(name)])),
};
mkdirSync(bin);
for (const [name, path] of Object.entries(programs)) symlinkSync(path, join(bin, name));

// Under `npm run`, these would make the inner npm act on this checkout.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^npm_(?!config_(registry|cache)$)/.test(name),
);
const env = { ...Object.fromEntries(inherited), PATH: bin };
const npm = (args, cwd) => execFileSync("npm", args, { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();

let packed = options.tarball && resolve(options.tarball);
function tarball() {
  packed ??= join(work, npm(["pack", "--ignore-scripts", "--silent", "--pack-destination", work], ROOT));
  return packed;
}

const IN_PROJECT = "node_modules/.bin/waybill";
const WAYS = {
  project: () => ({ args: [tarball()], command: IN_PROJECT }),
  global: (folder) => ({ args: ["--global", "--prefix", folder, tarball()], command: "bin/waybill" }),
  git: () => ({ args: ["--allow-git=root", `git+${pathToFileURL(resolve(ROOT))}`], command: IN_PROJECT }),
};

function timed(program, args, cwd) {
  const startedAt = performance.now();
  const { status, error, stdout, stderr } = spawnSync(program, args, { cwd, env, encoding: "utf8" });
  if (status !== 0) throw new Error(`${program} ${args.join(" ")} failed: ${error ?? stdout + stderr}`);
  return { stdout, seconds: (performance.now() - startedAt) / 1000 };
}

function tryWay(way) {
  const folder = join(work, way);
  mkdirSync(folder);
  writeFileSync(join(folder, "package.json"), "{}");
  const { args, command } = WAYS[way](folder);
  const cache = options.cold ? ["--cache", join(work, `${way}-cache`)] : [];
  const install = timed("npm", ["install", ...cache, ...args], folder);
  const demo = timed(join(folder, command), ["demo"], folder);
  if (!demo.stdout.includes("Landed")) throw new Error(`the demo landed nothing: ${demo.stdout}`);
  const packages = Number(/added (\d+) packages/.exec(install.stdout)?.[1]);
  return { packages, install: install.seconds, demo: demo.seconds };
}

if (ways.length === 0 || !ways.every((way) => Object.hasOwn(WAYS, way))) {
  console.error(`Name one or more ways to install: ${Object.keys(WAYS).join(", ")}.`);
  process.exit(1);
}
const versions = { node: process.versions.node, npm: npm(["--version"], work) };
for (const way of ways) {
  const row = `| ${versions.node} | ${versions.npm} | ${way} |`;
  try {
    const result = tryWay(way);
    console.log(
      options.json
        ? JSON.stringify({ ...versions, way, ...result })
        : `${row} ${result.packages} | ${result.install.toFixed(1)} s | ${result.demo.toFixed(1)} s |`,
    );
  } catch (error) {
    console.error(`${row} failed | | |\n${error.message}`);
    process.exitCode = 1;
  }
}
