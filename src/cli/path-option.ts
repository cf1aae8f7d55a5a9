import { existsSync, lstatSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { InvalidArgumentError } from "commander";
import { readText } from "../node/files.ts";
import { isWild } from "../protocol/glob.ts";
import { pathPatternFault } from "../protocol/glob-spelling.ts";
import { printable } from "../protocol/printable.ts";
import { collect } from "./arguments.ts";

/** Paths are from a repository's top. Outside any, the current folder stands in. */
function topOf(folder: string): string {
  if (existsSync(join(folder, ".git"))) return folder;
  return folder === dirname(folder) ? process.cwd() : topOf(dirname(folder));
}

function isSubmodule(top: string, path: string): boolean {
  const file = join(top, ".gitmodules");
  const lines = existsSync(file) ? readText(file, "the list of submodules").split("\n") : [];
  return lines.some((line) => line.trim() === `path = ${path}`);
}

const tell = (text: string) => process.stderr.write(`${printable(text)}\n`);

/** In a packet, a bare name is one file. A folder that the user has at hand is spelled out, and nothing is guessed. */
export function collectPaths(path: string, earlier?: string[]): string[] {
  const fault = pathPatternFault(path);
  const advice = path.includes(",") ? ", and repeat the option for each" : "";
  if (fault) throw new InvalidArgumentError(`${printable(fault)}${advice}.`);
  const asGiven = collect(path, earlier);
  if (isWild(path)) return asGiven;
  const top = topOf(process.cwd());
  const local = join(top, path);
  const whole = `${path}/**`;
  if (!existsSync(local)) {
    if (!basename(path).includes(".", 1))
      tell(`Warning: ${path} covers one file of that name. If it is a folder, write '${whole}'.`);
    return asGiven;
  }
  // To git a link is one path, and so is a submodule.
  if (!lstatSync(local).isDirectory() || isSubmodule(top, path)) return asGiven;
  tell(`${path} is a folder, so it is taken as '${whole}'.`);
  return collect(whole, earlier);
}
