// Linux drops a mount when its file is replaced from outside. The person owns the wall's namespaces, so it can be made again.
import { spawnSync } from "node:child_process";
import { accessSync, constants, openSync, readFileSync } from "node:fs";
import { isWithin } from "./paths.ts";
import { findProgram } from "./programs.ts";

/** These run among the wall's files, so never from a folder that the agent could fill. */
const SYSTEM = ["/usr/bin", "/bin"];

const ofProcess = (pid: number | string, name: string) => readFileSync(`/proc/${pid}/${name}`, "utf8");

function findStarter(sandbox: number, script: string): string {
  const family = [String(sandbox)];
  for (const pid of family) {
    try {
      if (ofProcess(pid, "cmdline") === `${process.execPath}\0${script}\0`) return pid;
      family.push(...ofProcess(pid, `task/${pid}/children`).split(" ").filter(Boolean));
    } catch {
      // It has ended.
    }
  }
  throw new Error("the wall's first process was not found");
}

/** Those of the mount that holds a path, such as `nosuid`. A new mount may not drop any. */
function flagsAt(pid: string, path: string): string[] {
  const unescaped = (name: string) =>
    name.replace(/\\(\d{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
  const nearest = ofProcess(pid, "mountinfo")
    .split("\n")
    .map((line) => line.split(" "))
    .map(([, , , , point = "?", flags = ""]) => ({ point: unescaped(point), flags }))
    .filter(({ point }) => isWithin(path, point))
    .sort((a, b) => a.point.length - b.point.length)
    .at(-1);
  return nearest?.flags.split(",").filter((flag) => /^(no|relatime)/.test(flag)) ?? [];
}

export interface Mounts {
  /** Whether it is known to be writable inside. */
  isExposed(path: string): boolean;
  /** Gives whether the path is read-only inside afterwards. */
  protect(path: string): boolean;
}

/** Call it before the command starts, while no process inside can pose as the starter. */
export function mountsOf(bwrap: string, sandbox: number, script: string): Mounts {
  let starter: string;
  let namespaces: number[];
  try {
    starter = findStarter(sandbox, script);
    namespaces = ["user", "mnt"].map((name) => openSync(`/proc/${starter}/ns/${name}`, "r"));
  } catch {
    return { isExposed: () => false, protect: () => false };
  }
  function refusalAt(path: string): string | undefined {
    try {
      return void accessSync(`/proc/${starter}/root${path}`, constants.W_OK);
    } catch (error) {
      return (error as NodeJS.ErrnoException).code;
    }
  }
  return {
    isExposed: (path) => refusalAt(path) === undefined,
    protect(path) {
      if (refusalAt(path) === "EROFS") return true;
      const [nsenter, mount] = ["nsenter", "mount"].map((name) => findProgram(name, SYSTEM));
      if (!nsenter || !mount) return false;
      const flags = ["ro", ...flagsAt(starter, path)].join();
      // Through bubblewrap, since nsenter alone loses the right to mount when it starts a program.
      const entering = ["--userns", "3", "--cap-add", "ALL", "--dev-bind", "/", "/", nsenter];
      const mounting = ["--mount=/proc/self/fd/4", mount, "-n", "-c", "--rbind", "-o", flags, path, path];
      const { status } = spawnSync(bwrap, [...entering, ...mounting], {
        env: {},
        stdio: ["ignore", "ignore", "ignore", ...namespaces],
        timeout: 5000,
      });
      return status === 0 && refusalAt(path) !== undefined;
    },
  };
}
