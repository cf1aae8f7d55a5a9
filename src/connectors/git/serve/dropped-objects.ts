// The mirror still holds what the upstream has dropped, such as a purged secret, and git serves any object that is
// asked for by its id. So a fetch gets only what the upstream's refs reach.
import type { Readable } from "node:stream";
import { readLines } from "../../../node/lines.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import type { Mirror } from "../cache/mirror.ts";

/** As in git's own HTTP server. */
const MAX_REQUEST_BYTES = 10 * 1024 * 1024;
const WANTED = /(?<=want )[\da-f]{40}/gi;
/** Deepening sends the parents of these. */
const SHALLOW = /(?<=shallow )[\da-f]{40}/gi;
const NO_OBJECT = "0".repeat(40);

type Served = Pick<Mirror, "remembered" | "start">;

const idsIn = (request: string, pattern: RegExp) =>
  request.match(pattern)?.map((id) => id.toLowerCase()) ?? [];
export const wantedIn = (request: string) => idsIn(request, WANTED);

/** A fetch's request as git may answer it, or the id of a dropped object that it wants. */
export async function screenFetch(mirror: Served, request: string): Promise<Buffer | { dropped: string }> {
  const wanted = wantedIn(request);
  const unreached = await unreachedAmong(mirror, [
    ...wanted,
    ...(request.includes("deepen") ? idsIn(request, SHALLOW) : []),
  ]);
  const dropped = wanted.find((id) => unreached.has(id));
  if (dropped !== undefined) return { dropped };
  // Git passes over a shallow commit that it does not have, so a clone whose history was rewritten can still fetch.
  const masked = request.replace(SHALLOW, (id) => (unreached.has(id.toLowerCase()) ? NO_OBJECT : id));
  return Buffer.from(masked, "latin1");
}

export async function readRequest(body: Readable): Promise<string> {
  let request = "";
  for await (const chunk of body.iterator({ destroyOnReturn: false })) {
    request += chunk.toString("latin1");
    if (request.length > MAX_REQUEST_BYTES)
      throw new WaybillError(
        "request_too_large",
        `a fetch's request is over the limit of ${MAX_REQUEST_BYTES} bytes`,
      );
  }
  return request;
}

/** Most fetches want only tips, which needs no walk. Any other ends as soon as it has seen them all. */
async function unreachedAmong(mirror: Served, ids: readonly string[]): Promise<Set<string>> {
  const unreached = new Set(ids);
  for (const tip of mirror.remembered()?.ids.values() ?? []) unreached.delete(tip);
  if (unreached.size === 0) return unreached;
  const walk = mirror.start(["rev-list", "--objects", "--no-object-names", "--all"]);
  for await (const lines of readLines(walk.stdout, "the mirror's objects")) {
    for (const { text } of lines) unreached.delete(text);
    if (unreached.size === 0) break;
  }
  walk.stdout.destroy();
  return unreached;
}
