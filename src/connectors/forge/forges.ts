// Which forge a remote is at, if any.
import { hash } from "node:crypto";
import { reason } from "../../protocol/reasons.ts";
import { MINUTE } from "../../protocol/time.ts";
import { EffectRefusal } from "../connector.ts";
import type { ForgeAccess } from "./api.ts";
import type { Forge, ForgeKind } from "./forge.ts";
import { GITEA } from "./gitea.ts";
import { GITHUB, GITHUB_API } from "./github.ts";

const KINDS: ForgeKind[] = [GITEA, GITHUB];

/** A host that was no forge is asked again after this, or with another token, since a wrong token looks the same. */
const ABSENCE_MS = 5 * MINUTE;

/** A remote that has a token. */
export interface ForgeRemote extends Pick<ForgeAccess, "token"> {
  remote: NonNullable<ForgeAccess["remote"]>;
  /** A token goes to another host than the remote's only where the operator has named it. */
  githubApi?: string | undefined;
  forgeApi?: string | undefined;
}

export const noForge = (remote: unknown) =>
  reason("remote_not_github", `the broker has no token that GitHub or Gitea takes for ${String(remote)}`);

/** The repository that a git URL names, and the site that has its pages. A local path has no site. */
function placeOf(url: string): { site: string | undefined; owner: string; repo: string } | undefined {
  const [, before = "", owner, repo] = /^(.*?)([^/:]+)\/([^/]+?)(?:\.git)?\/*$/.exec(url) ?? [];
  if (!owner || !repo) return undefined;
  const web = /^https?:/i.test(before) ? URL.parse(before) : undefined;
  const [, host] = /^(?:ssh:\/\/)?[^@/]+@([^:/]+)[:/]/.exec(before) ?? [];
  const overSsh = host && `https://${host.toLowerCase().replace(/^ssh\.(?=github\.com$)/, "")}`;
  // With one segment after the host, what looked like an owner is the host or its port.
  const isWhole = web && url.startsWith(before) && before.endsWith("/") && !before.endsWith("//");
  return { site: isWhole ? web.origin + web.pathname.replace(/\/+$/, "") : overSsh, owner, repo };
}

function candidatesFor({ githubApi, forgeApi, ...remote }: ForgeRemote) {
  const { site, ...repository } = placeOf(remote.remote.url) ?? {};
  if (!("owner" in repository)) return [];
  return KINDS.flatMap((kind) => {
    const api = githubApi ?? forgeApi ?? (site && kind.apiAt(site));
    const isCertain = githubApi !== undefined || (forgeApi ?? (site && GITHUB.apiAt(site))) === GITHUB_API;
    if (!api || (isCertain && kind !== GITHUB)) return [];
    return [{ kind, isCertain, access: { ...remote, ...repository, api, name: kind.name } as ForgeAccess }];
  });
}

/** Whether it could be, as far as that shows without asking. */
export const mayBeAtForge = (remote: ForgeRemote | undefined) =>
  remote !== undefined && candidatesFor(remote).length > 0;

const known = new Map<
  string,
  { kind: Promise<ForgeKind | undefined>; askedAt: number; askedWith: Promise<string> }
>();

/** Undefined for a remote that is at no forge. It rejects with an `EffectRefusal` while the host does not answer. */
export async function findForge(
  remote: ForgeRemote | undefined,
  onRequest?: ForgeAccess["onRequest"],
): Promise<Forge | undefined> {
  const candidates = remote ? candidatesFor(remote) : [];
  const id = JSON.stringify([remote?.remote.url, candidates.map(({ access }) => access.api)]);
  const tokenSha256 = async () => hash("sha256", (await remote?.token().catch(() => "")) ?? "");
  async function ask() {
    for (const { kind, isCertain, access } of candidates)
      if (isCertain || (await kind.answersAt(access))) return kind;
    return undefined;
  }
  const entry = known.get(id) ?? { kind: ask(), askedAt: Date.now(), askedWith: tokenSha256() };
  known.set(id, entry);
  const kind = await entry.kind.catch((error) => {
    known.delete(id);
    throw error;
  });
  if (
    !kind &&
    (Date.now() - entry.askedAt > ABSENCE_MS || (await entry.askedWith) !== (await tokenSha256()))
  ) {
    known.delete(id);
    return findForge(remote, onRequest);
  }
  const access = candidates.find((each) => each.kind === kind)?.access;
  return access && kind?.open({ ...access, onRequest });
}

export async function requireForge(name: unknown, remote: ForgeRemote | undefined): Promise<Forge> {
  const forge = await findForge(remote);
  if (!forge) throw new EffectRefusal(noForge(name));
  return forge;
}

export const repositoryOf = ({ access }: Forge) => `${access.owner}/${access.repo}`;
