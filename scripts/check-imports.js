// Imports point only down this list, and the pure layers touch no I/O, clock or randomness.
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
  "embedded", "store",
  "wall",
  "node",
];
const PURE = ["decide", "lifecycle", "checker", "ledger", "api", "protocol"];
const LAYERS = [...IMPURE, ...PURE];
const PURE_PACKAGES = ["zod/mini"];
const IMPURE_CODE = /Date\.now\(|new Date\(\)|Math\.random\(|\bprocess\.\w|\bBuffer\b|\bawait\b|setTimeout\(/;
const IMPORT = /(?:\bfrom |^import |\bimport\()"([^"]+)"/gm;

const layerOf = (path) => relative("src", path).split(sep)[0];

function importFault(file, specifier) {
  const layer = layerOf(file);
  if (specifier.endsWith("/package.json")) return undefined;
  if (!specifier.startsWith(".")) {
    return PURE.includes(layer) && !PURE_PACKAGES.includes(specifier) ? "is not pure" : undefined;
  }
  const target = layerOf(join(dirname(file), specifier));
  return LAYERS.indexOf(target) < LAYERS.indexOf(layer) ? `points up from ${layer} to ${target}` : undefined;
}

function faultsIn(file) {
  const layer = layerOf(file);
  if (!LAYERS.includes(layer)) return layer === "index.ts" ? [] : [`${file}: is in no known layer`];
  const code = readFileSync(file, "utf8").replace(/^\s*(\/\/|\/?\*).*$/gm, "");
  const faults = [...code.matchAll(IMPORT)].flatMap(([, specifier]) => {
    const fault = importFault(file, specifier);
    return fault ? [`${file}: the import of ${specifier} ${fault}`] : [];
  });
  const impurity = PURE.includes(layer) && IMPURE_CODE.exec(code);
  return impurity ? [...faults, `${file}: ${impurity[0]} is not pure`] : faults;
}

const files = readdirSync("src", { recursive: true }).filter((name) => name.endsWith(".ts"));
const faults = files.flatMap((name) => faultsIn(join("src", name)));
console.log(faults.length > 0 ? faults.join("\n") : `Imports point down in all ${files.length} files.`);
process.exitCode = faults.length > 0 ? 1 : 0;
