import type { Submodule } from "../../api/submodules.ts";
import { requireRemote } from "../../connectors/git/connector.ts";
import { withRemotes } from "../../connectors/git/submodules.ts";
import { distinct } from "../../protocol/values.ts";
import type { Broker } from "../context.ts";

/** The submodules that a branch names now, each with the remote that it is. `among` narrows the remotes. */
export async function submodulesOf(
  { home, remotes }: Broker,
  remote: string,
  branch: string | undefined,
  among?: readonly string[],
): Promise<Submodule[]> {
  const candidates = Object.entries(home.settings.remotes).filter(([name]) => among?.includes(name) ?? true);
  return withRemotes(
    await requireRemote(remotes, remote).submodules(branch),
    candidates.map(([name, { url }]) => [name, url]),
  );
}

/** The other remotes that a branch names as submodules. With no other remote, the repository is not read. */
export async function submoduleRemotes(
  broker: Broker,
  remote: string,
  branch: string | undefined,
): Promise<string[]> {
  const others = Object.keys(broker.home.settings.remotes).filter((name) => name !== remote);
  const found = others.length === 0 ? [] : await submodulesOf(broker, remote, branch, others);
  return distinct(found.flatMap((each) => each.remote ?? []));
}
