// Who can write to a repository at Gitea. No one request says: the one that is meant to is for administrators only,
// and leaves out teams whose rights are set part by part. And those who can be assigned an issue include teams that only read.
import { askForge, type ForgeAccess, firstOf, readOne, readPages, unreadable } from "./api.ts";
import { UnknownWriter } from "./forge.ts";

const WRITING = ["write", "admin", "owner"];
const MAX_TEAMS = 100;

type RawTeam = { id: number; permission: string; units_map?: Record<string, string> | null };

/** Undefined if the token may not know. */
async function ask<T>(access: ForgeAccess, path: string, isAtRoot = false) {
  const answer = await askForge<T>(access, `GET ${path}`, {}, { isAtRoot });
  if (answer.ok) return answer.data;
  if ([403, 404].includes(answer.status ?? 0) && answer.retryAfterMs === undefined) return undefined;
  throw unreadable(access, answer);
}

/** Undefined unless the token's account is in that team, or owns the organisation. */
async function isMember(access: ForgeAccess, { id }: RawTeam, login: string): Promise<boolean | undefined> {
  if (!(await ask(access, `/teams/${id}/members`, true))) return undefined;
  return (await ask(access, `/teams/${id}/members/${encodeURIComponent(login)}`, true)) !== undefined;
}

export async function canWriteAtGitea(access: ForgeAccess, login: string): Promise<boolean> {
  const name = encodeURIComponent(login);
  const told = await ask<{ permission: string }>(access, `/collaborators/${name}/permission`);
  if (told && WRITING.includes(told.permission)) return true;
  const isListed = (users: { login: string }[]) => users.some((user) => user.login === login);
  if (!(await readOne(access, "/assignees", isListed))) return false;

  // A person's own repository has no teams.
  const first = await askForge(access, "GET /teams");
  if (!first.ok && first.status === 405) return told === undefined;
  const teams = await firstOf(
    readPages(access, "/teams", {}, (page: RawTeam[]) => page),
    MAX_TEAMS,
  );
  const writes = ({ permission, units_map }: RawTeam) =>
    WRITING.includes(units_map?.["repo.code"] ?? permission);
  const doubts = { reader: teams.length === MAX_TEAMS, writer: false };
  if (!doubts.reader && teams.every(writes)) return true;
  for (const team of teams) {
    const isIn = await isMember(access, team, login);
    if (isIn && writes(team)) return true;
    if (isIn !== false) doubts[writes(team) ? "writer" : "reader"] = true;
  }
  // They are listed for another reason than a team that only reads.
  if (!doubts.reader) return true;
  const role = await ask<{ is_owner: boolean }>(
    access,
    `/users/${name}/orgs/${access.owner}/permissions`,
    true,
  );
  if (role?.is_owner) return true;
  // Somebody outside the organisation is in no team. Only its members are told who is.
  if (await ask(access, `/orgs/${access.owner}/teams`, true)) {
    const member = await askForge(
      access,
      `GET /orgs/${access.owner}/members/${name}`,
      {},
      { isAtRoot: true },
    );
    if (!member.ok && member.status === 404) return true;
  }
  if (told && !doubts.writer) return false;
  throw new UnknownWriter(
    `Gitea does not tell the broker's account whether ${login} can write. It would if that account were in their team, or for a collaborator, if it administered the repository.`,
  );
}
