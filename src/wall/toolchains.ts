import { existsSync, readdirSync, readlinkSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import type { PrivateHome } from "./home.ts";
import { expand, isFolder, isWithin, isWithinAny, realOf } from "./paths.ts";
import { findProgram, waybillFolder } from "./programs.ts";

export const TOOLCHAINS = [
  ...[".nvm", ".volta", ".local/share/fnm", ".local/share/pnpm", ".bun", ".deno/bin"],
  ...[".pyenv", ".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx", ".local/pipx"],
  ...["miniconda3", "miniforge3", "anaconda3", ".rustup", ".cargo/bin", ".rbenv", ".sdkman/candidates"],
  ...[".local/share/mise", ".asdf", ".tool-versions", ".ghcup", ".nix-profile", "sdk"],
];

/** What the programs in a `bin` folder load from beside it. */
const BESIDE_BIN = ["lib", "lib64", "libexec", "include", "pyvenv.cfg", "pkg/tool", "pkg/include"];

const CREDENTIAL_FILES = [
  ...[".npmrc", "etc/npmrc", "pip.conf", ".pypirc", ".condarc", ".netrc", ".git-credentials", ".env"],
  ...["credentials", "credentials.toml", "auth.json"],
];
/** A toolchain's own folder, and those of the versions that it has installed. */
const PREFIXES = [".", "versions/*", "versions/node/*", "installs/*/*", "envs/*", "node-versions/*/*"];

/** A program from npm needs the packages that were installed with it. */
export const withItsPackages = (file: string) => /^.*?\/node_modules(?=\/)/.exec(file)?.[0] ?? file;

/** Installers put a link on the PATH and the program elsewhere, as Poetry's does. */
function showLinkedPrograms(home: PrivateHome, folder: string): void {
  for (const entry of readdirSync(folder, { withFileTypes: true }).filter((each) => each.isSymbolicLink())) {
    const link = findProgram(entry.name, [folder]);
    if (!link || isWithinAny(realOf(link), [...home.readable]) || !isWithin(realOf(link), home.path))
      continue;
    const file = realOf(link);
    home.show(resolve(realOf(folder), readlinkSync(link)));
    if (!home.readable.has(file)) continue;
    home.show(withItsPackages(file));
    const prefix = dirname(dirname(file));
    if (existsSync(join(prefix, "pyvenv.cfg")))
      for (const name of ["bin", ...BESIDE_BIN]) home.show(join(prefix, name));
  }
}

/** Shows the person's toolchains, the command and Waybill itself. */
export function showToolchains(home: PrivateHome, searchPath: readonly string[], program: string): void {
  for (const name of TOOLCHAINS) home.show(home.placeOf(name));
  for (const folder of searchPath) {
    home.show(folder);
    const prefix = dirname(realOf(folder));
    if (basename(folder) === "bin" && prefix !== home.path)
      for (const name of BESIDE_BIN) home.show(join(prefix, name));
  }
  for (const folder of searchPath)
    if (isFolder(folder) && isWithin(realOf(folder), home.path)) showLinkedPrograms(home, folder);
  const file = isAbsolute(program) ? program : !program.includes("/") && findProgram(program, searchPath);
  if (file) {
    home.show(file);
    if (home.readable.has(realOf(file))) home.show(withItsPackages(realOf(file)));
  }
  home.show(process.execPath);
  for (const name of ["dist", "package.json", "node_modules"])
    home.show(withItsPackages(join(waybillFolder(), name)));
}

export const credentialFilesIn = (folders: readonly string[]) =>
  folders
    .flatMap((folder) => PREFIXES.flatMap((prefix) => expand(folder, prefix)))
    .flatMap((prefix) => CREDENTIAL_FILES.flatMap((name) => expand(prefix, name)));
