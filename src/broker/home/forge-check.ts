import { EffectRefusal } from "../../connectors/connector.ts";
import type { Shortfall } from "../../connectors/forge/forge.ts";
import { findForge } from "../../connectors/forge/forges.ts";
import { tryPermissions } from "../../connectors/forge/permissions.ts";
import { transportOf } from "../../connectors/git/upstream/push-access.ts";
import type { Reason } from "../../protocol/reasons.ts";
import type { Home } from "./home.ts";
import { forgeRemoteOf } from "./remotes.ts";
import type { RemoteSettings } from "./settings.ts";

export interface ForgeCheck extends Shortfall {
  /** Its kind, such as GitHub. Absent if none answers to the remote's token. */
  forge?: string | undefined;
  fault?: Reason | undefined;
}

/** Finds a remote's forge, and tries its token there. */
export async function checkForge(home: Home, remote: RemoteSettings): Promise<ForgeCheck> {
  const check: ForgeCheck = { missing: [], untried: [] };
  try {
    const forge = await findForge(forgeRemoteOf(home, remote));
    check.forge = forge?.access.name;
    return { ...check, ...(forge && (await tryPermissions(forge))) };
  } catch (error) {
    if (error instanceof EffectRefusal) return { ...check, fault: error.reason };
    throw error;
  }
}

/** What stands in the way of pull requests. A remote with no forge has no such fault, unless one was meant. */
export function forgeFault(
  remote: RemoteSettings,
  { forge, missing, fault }: ForgeCheck,
): string | undefined {
  if (fault) return fault.message;
  if (missing.length > 0) return `its token at ${forge} lacks: ${missing.join("; ")}`;
  const isMeant =
    remote.forge_api ?? remote.github_api ?? (transportOf(remote.url) === "ssh" && remote.credential_file);
  return isMeant && !forge ? "no GitHub or Gitea takes its token, so it has no pull requests" : undefined;
}
