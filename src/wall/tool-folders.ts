// Which of the person's files and folders a tool may be given. Whatever a tool can write, an agent can write through it.
import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { PrivateHome } from "./home.ts";
import { checkoutAround } from "./operators-files.ts";
import { expand, isWithin, isWithinAny, realOf } from "./paths.ts";
import { PERSONAL } from "./plan.ts";
import { waybillFolder } from "./programs.ts";
import { TOOLCHAINS } from "./toolchains.ts";

const SYSTEM = ["/etc", "/usr", "/bin", "/sbin", "/lib", "/lib64", "/boot", "/run", "/var/spool"];
/** These hold the system's folders, or other programs', beside any of the tool's. */
const SHARED = ["/opt", "/srv", "/var", "/var/lib"];
const SIGNS_OF_CODE = ["package.json", "node_modules", "pyproject.toml", "__main__.py", "go.mod", "Gemfile"];

/** Why no tool is given this path, whatever the operator says. `hidden` are the broker's own files. */
export function whyNeverGiven(path: string, access: "read" | "write", hidden: readonly string[]) {
  const real = realOf(path);
  const overlaps = (other: string) => isWithin(real, other) || isWithin(other, real);
  const home = new PrivateHome([], []);
  if ([home.path, ...PERSONAL].some((folder) => isWithin(folder, real)))
    return "that is too much; name a folder inside it";
  const secret = hidden.find(overlaps);
  if (secret) return `no tool may see ${secret}`;
  // The wall hides those inside a folder that is read. One that is written could be given new ones.
  const login = home.secrets.find(access === "write" ? overlaps : (each) => isWithin(real, each));
  if (login) return `your own logins belong in ${login}; give it a file or folder of its own`;
  if (access === "read") return undefined;
  const searchPath = (process.env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !checkoutAround(folder));
  const toolchains = TOOLCHAINS.map((name) => home.placeOf(name));
  const programs = [waybillFolder(), process.execPath, ...searchPath, ...toolchains]
    .filter(existsSync)
    .map(realOf)
    .find(overlaps);
  return programs && `it could change ${programs}, which you or the broker run with no wall`;
}

/** Why a folder is not made writable just for being among a program's arguments. */
export function whyNotPlainData(folder: string): string | undefined {
  const real = realOf(folder);
  const home = new PrivateHome([], []).path;
  if (checkoutAround(folder)) return "is in a checkout, which an agent can write";
  if (isWithinAny(real, SYSTEM) || SHARED.includes(real)) return "is the system's";
  if (real.startsWith(`${home}/.`)) return "holds your programs' settings";
  if (SIGNS_OF_CODE.some((name) => existsSync(join(real, name)))) return "holds a program";
  try {
    return expand(real, "*/.git")[0] || expand(real, "*/*/.git")[0] ? "holds a checkout" : undefined;
  } catch {
    return "cannot be looked through";
  }
}
