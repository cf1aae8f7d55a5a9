import { cpSync, existsSync, realpathSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { readJson } from "../../node/files.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { isObject } from "../../protocol/values.ts";

const NEVER_RUN = /node_modules\/\.[^/]+$|\.d\.[cm]?ts$|\.([cm]?[jt]s)\.map$/;

export const runningScript = () => realpathSync(process.argv[1] ?? "");

/** The folder of the package whose dist/bin/waybill.cjs is running. */
export function packageRoot(): string {
  const root = resolve(runningScript(), "../../..");
  if (existsSync(join(root, "node_modules"))) return root;
  const remedy = "run it from a clone or a global installation";
  throw new WaybillError("bad_option", `${root} does not hold its own node_modules; ${remedy}`);
}

/** Copies what the command needs to run, and none of the tools that only build and test it. */
export function copyProgram(from: string, to: string): void {
  const installed = join(from, "node_modules/.package-lock.json");
  const lock = existsSync(installed) ? readJson(installed, "the list of packages") : undefined;
  const packages = isObject(lock) && isObject(lock.packages) ? lock.packages : {};
  const filter = (path: string) => {
    const entry = packages[relative(from, path)];
    return !(isObject(entry) && entry.dev) && !NEVER_RUN.test(path);
  };
  for (const part of ["package.json", "dist", "node_modules"])
    cpSync(join(from, part), join(to, part), { recursive: true, dereference: true, filter });
}
