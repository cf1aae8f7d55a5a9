// Whoever can change the broker's Node can read its credentials, and whoever removes it stops the broker.
import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute } from "node:path";
import { WaybillError } from "../../protocol/errors.ts";
import { isWithin } from "./layout.ts";

const WRITABLE_BY_OTHERS = 0o022;
const [READABLE_BY_ALL, ENTERABLE_BY_ALL] = [0o004, 0o001];

function isRootsAndOpen(path: string): boolean {
  const stats = statSync(path);
  const needed = stats.isDirectory() ? ENTERABLE_BY_ALL : READABLE_BY_ALL;
  const isSound = stats.uid === 0 && (stats.mode & (WRITABLE_BY_OTHERS | needed)) === needed;
  return isSound && (path === dirname(path) || isRootsAndOpen(dirname(path)));
}

/** As with nvm, conda and Homebrew: the broker's user cannot reach it, or somebody other than root can change it. */
export function isPersonal(path: string): boolean {
  const real = realpathSync(path);
  const homes = ["/home", "/Users", "/root", homedir()];
  return homes.some((folder) => folder !== "/" && isWithin(real, folder)) || !isRootsAndOpen(real);
}

/** The libraries that this Node has loaded. Those of macOS itself are not files, and addons come with the program. */
function librariesOfNode(): string[] {
  const { sharedObjects } = process.report.getReport() as { sharedObjects: string[] };
  return sharedObjects.filter(
    (path) => isAbsolute(path) && !path.endsWith(".node") && path !== process.execPath && existsSync(path),
  );
}

/** A Node that is one file can be copied for root. One with libraries of its own cannot, since it holds their paths. */
export function assertNodeCanServe(): void {
  const library = librariesOfNode().find(isPersonal);
  if (library === undefined) return;
  throw new WaybillError(
    "service_failed",
    `nothing was changed, because a service cannot use this Node (${process.execPath}). As those of conda and Homebrew do, it needs a library that is not in a system folder which only root can change: ${realpathSync(library)}. Install Node from nodejs.org, with nvm, or from your Linux distribution, put it first on your PATH, and run this again`,
  );
}
