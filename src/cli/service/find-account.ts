import { spawnSync } from "node:child_process";

export interface Account {
  uid: number;
  gid: number;
}

export function findAccount(name: string): Account | undefined {
  const [uid, gid] = ["-u", "-g"].map((flag) => {
    const { status, stdout } = spawnSync("/usr/bin/id", [flag, "--", name], { encoding: "utf8" });
    return status === 0 ? Number(stdout) : undefined;
  });
  return uid === undefined || gid === undefined ? undefined : { uid, gid };
}
