import { execFileSync } from "node:child_process";
import { WaybillError } from "../../protocol/errors.ts";
import type { Platform } from "./layout.ts";
import type { Action } from "./steps.ts";

/** MacOS has no tool that picks one. Below 500, a user stays off the login screen. */
export function freeMacIds(): number[] {
  const list = (kind: string, key: string) =>
    execFileSync("/usr/bin/dscl", [".", "-list", kind, key], { encoding: "utf8" });
  const taken = new Set(`${list("/Users", "UniqueID")}\n${list("/Groups", "PrimaryGroupID")}`.split(/\s+/));
  return Array.from({ length: 100 }, (_, index) => 499 - index).filter((id) => !taken.has(String(id)));
}

export interface NewAccount {
  name: string;
  home: string;
  /** An agent gets a shell and a folder; the broker neither. */
  isAgent: boolean;
  macId: number | undefined;
}

/** A user with no password, in no group but its own. */
export function makeAccount(platform: Platform, { name, home, isAgent, macId }: NewAccount): Action[] {
  const closeHome = isAgent ? [["chmod", "700", home]] : [];
  if (platform === "linux") {
    const kind = isAgent
      ? ["--create-home", "--home-dir", home, "--shell", "/bin/bash"]
      : ["--system", "--no-create-home", "--home-dir", "/nonexistent", "--shell", "/usr/sbin/nologin"];
    return [["useradd", "--user-group", ...kind, name], ...closeHome].map((run) => ({ run }));
  }
  if (macId === undefined) throw new WaybillError("service_failed", "no user id from 400 to 499 is free");
  const record = {
    UniqueID: `${macId}`,
    PrimaryGroupID: `${macId}`,
    NFSHomeDirectory: isAgent ? home : "/var/empty",
    UserShell: isAgent ? "/bin/zsh" : "/usr/bin/false",
    Password: "*",
    IsHidden: "1",
  };
  return [
    ["dscl", ".", "-create", `/Groups/${name}`, "PrimaryGroupID", `${macId}`],
    ...Object.entries(record).map((member) => ["dscl", ".", "-create", `/Users/${name}`, ...member]),
    ...(isAgent ? [["install", "-d", "-m", "700", "-o", `${macId}`, "-g", `${macId}`, home]] : []),
  ].map((run) => ({ run }));
}
