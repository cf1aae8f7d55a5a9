// Imports point only down this list and never in a circle, and the pure layers touch no I/O, clock or randomness.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";

const IMPURE = [
  "cli",
  "integrations",
  "server",
  "mcp",
  "client",
  "broker",
  "connectors",
  "embedded",
  "store",
  "wall",
  "node",
];
const PURE = ["decide", "lifecycle", "checker", "ledger", "api", "protocol"];
const LAYERS = [...IMPURE, ...PURE];
const PURE_PACKAGES = ["zod/mini"];
const IMPURE_CODE = /Date\.now\(|new Date\(\)|Math\.random\(|\bprocess\.\w|\bBuffer\b|\bawait\b|setTimeout\(/;
const IMPORT = /(?:\bfrom |^import |\bimport\()"([^"]+)"/gm;

/** The rules and the protocol learn of each kind of effect from its connector. Only the home registers them. */
const KNOWS_NO_KIND = /^src\/(decide|broker(?!\/home))\//;
const OF_ONE_KIND = /^src\/(connectors\/(git|forge|http|tool)\/|api\/effect-types)/;

const layerOf = (path) => relative("src", path).split(sep)[0];

const codeOf = (file) => readFileSync(file, "utf8").replace(/^\s*(\/\/|\/?\*).*$/gm, "");

function importFault(file, specifier) {
  const layer = layerOf(file);
  if (specifier.endsWith("/package.json")) return undefined;
  if (!specifier.startsWith(".")) {
    return PURE.includes(layer) && !PURE_PACKAGES.includes(specifier) ? "is not pure" : undefined;
  }
  const path = join(dirname(file), specifier);
  if (KNOWS_NO_KIND.test(file) && OF_ONE_KIND.test(path)) return "names a kind of effect";
  const target = layerOf(path);
  return LAYERS.indexOf(target) < LAYERS.indexOf(layer) ? `points up from ${layer} to ${target}` : undefined;
}

function faultsIn(file) {
  const layer = layerOf(file);
  if (!LAYERS.includes(layer)) return layer === "index.ts" ? [] : [`${file}: is in no known layer`];
  const code = codeOf(file);
  const faults = [...code.matchAll(IMPORT)].flatMap(([, specifier]) => {
    const fault = importFault(file, specifier);
    return fault ? [`${file}: the import of ${specifier} ${fault}`] : [];
  });
  const impurity = PURE.includes(layer) && IMPURE_CODE.exec(code);
  return impurity ? [...faults, `${file}: ${impurity[0]} is not pure`] : faults;
}

/** Imports of types count too, since they make a file as hard to read alone. */
function cyclesAmong(files) {
  const finished = new Set();
  const cycles = [];
  function visit(file, trail) {
    if (trail.includes(file))
      cycles.push(`a circle of imports: ${[...trail.slice(trail.indexOf(file)), file].join(" > ")}`);
    else if (files.includes(file) && !finished.has(file)) {
      for (const [, specifier] of codeOf(file).matchAll(IMPORT))
        visit(join(dirname(file), specifier), [...trail, file]);
      finished.add(file);
    }
  }
  for (const file of files) visit(file, []);
  return cycles;
}

const files = readdirSync("src", { recursive: true })
  .filter((name) => name.endsWith(".ts"))
  .map((name) => join("src", name));
const faults = [...files.flatMap(faultsIn), ...cyclesAmong(files)];
console.log(faults.length > 0 ? faults.join("\n") : `Imports point down in all ${files.length} files.`);
process.exitCode = faults.length > 0 ? 1 : 0;
