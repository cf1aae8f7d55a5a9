// Takes the remotes of work that has ended out of the checkout that they were added to.
import { devNull } from "node:os";
import type { OperationDetail } from "../api/views.ts";
import { WaybillError } from "../protocol/errors.ts";
import { parseTime } from "../protocol/time.ts";
import { gitFoldersOf, keyIn, linksIn, unlink } from "./broker-link.ts";
import type { Client } from "./client.ts";
import { tryGit } from "./git.ts";
import { GitConfig } from "./git-config.ts";
import { unlinkSubmodules } from "./submodules.ts";

/** Undefined while it goes on. Work that this broker does not show may be another's, and so is taken to. */
export async function endedWork(client: Client, key: string): Promise<OperationDetail | undefined> {
  try {
    const operation = await client.call("show", { key });
    return operation.claim?.state === "RESERVED" ? undefined : operation;
  } catch (error) {
    if (error instanceof WaybillError && error.code === "operation_unknown") return undefined;
    throw error;
  }
}

/** Its sender can still give it another push, under the same token. */
const mayReopen = ({ claim, brief }: OperationDetail) =>
  claim?.state === "COMPLETED" && (parseTime(brief?.expires_at) ?? 0) > Date.now();

/**
 * A clone's `origin` stays. The branch of finished work goes on leading to the broker, by its address,
 * until the checkout is taken for new work: tokens must not pile up in it.
 */
export async function tidyCheckout(
  client: Client,
  dir: string,
  { isForNewWork = false } = {},
): Promise<void> {
  const [config, folders] = await Promise.all([GitConfig.open(dir), gitFoldersOf(dir)]);
  // The checkout's hooks are the agent's, and a person may be running this.
  const git = (...args: string[]) => tryGit(dir, ["-c", `core.hooksPath=${devNull}`, ...args]);
  for (const url of linksIn(config).filter((each) => each.startsWith(`${client.url}/git/`))) {
    const remote = config.subsections("remote").find((name) => config.get(["remote", name], "url") === url);
    const ended = (remote ?? "waybill").startsWith("waybill") && (await endedWork(client, keyIn(url)));
    if (!ended) continue;
    const branches = config
      .subsections("branch")
      .filter((name) => config.get(["branch", name], "pushRemote") === (remote ?? url));
    const merges = branches.map((name) => config.get(["branch", name], "merge"));
    if (remote !== undefined && !(await git("remote", "remove", "--", remote)).isOk) continue;
    await unlinkSubmodules(config, folders, url);
    if (!isForNewWork && branches.length > 0 && mayReopen(ended)) {
      for (const [index, name] of remote === undefined ? [] : branches.entries())
        for (const [setting, value] of Object.entries({ remote: url, pushRemote: url, merge: merges[index] }))
          if (value) await git("config", "--", `branch.${name}.${setting}`, value);
      continue;
    }
    for (const name of remote === undefined ? branches : [])
      for (const setting of ["remote", "pushRemote", "merge"]) await config.unset(["branch", name], setting);
    await unlink(config, url);
  }
}
