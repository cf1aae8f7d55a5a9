// Starts a new clone from the pack that the broker keeps ready, which spares git the indexing of a whole history.
import { createHash } from "node:crypto";
import { createWriteStream, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { ClonePackHeading } from "../api/clone-pack.ts";
import { ByteReader } from "../connectors/git/byte-reader.ts";
import { git, stopSignal } from "./git.ts";
import type { GitConfig } from "./git-config.ts";
import { Transport } from "./transport.ts";

const CHECKSUM_BYTES = 20;
const LONGEST_HEADING = 4096;

/** Git checks objects only as it indexes them, so a user who asks for that gets an ordinary fetch. */
function checksObjects(config: GitConfig): boolean {
  const setting = config.get(["fetch"], "fsckObjects") ?? config.get(["transfer"], "fsckObjects");
  return setting !== undefined && !/^(false|no|off|0)$/i.test(setting);
}

/** It never fails: the fetch that follows brings whatever is still missing, or gives the reason why it cannot. */
export async function copyClonePack(
  dir: string,
  config: GitConfig,
  url: string,
  token: string,
): Promise<void> {
  const folder = join(dir, ".git/objects/pack");
  const [pack, index] = [join(folder, "tmp_pack_waybill"), join(folder, "tmp_idx_waybill")];
  const removeDrafts = () => [pack, index].map((draft) => rmSync(draft, { force: true }));
  try {
    removeDrafts();
    // An earlier try may have got this far.
    if (checksObjects(config) || readdirSync(folder).some((name) => name.endsWith(".idx"))) return;
    const exchange = { method: "GET", path: "/clone-pack", signal: stopSignal() };
    const response = await new Transport(url, token).stream(exchange);
    try {
      const reader = new ByteReader(response);
      if (await reader.isAtEnd()) return;
      const { branch, commit, pack_bytes, index_bytes } = await headingOf(reader);
      const name = join(folder, `pack-${await save(reader, pack_bytes, pack)}`);
      await save(reader, index_bytes, index);
      // Git finds a pack by its index, so that goes in last.
      renameSync(pack, `${name}.pack`);
      renameSync(index, `${name}.idx`);
      // The ref tells the fetch what is here already. The fetch then moves it to the branch's tip.
      await git(dir, ["update-ref", "--", `refs/remotes/origin/${branch}`, commit]);
    } finally {
      response.destroy();
    }
  } catch {
    removeDrafts();
  }
}

async function headingOf(reader: ByteReader): Promise<ClonePackHeading> {
  let start = await reader.peek(1);
  while (!start.includes("\n") && start.length < LONGEST_HEADING) start = await reader.peek(start.length + 1);
  return JSON.parse((await reader.take(start.indexOf("\n") + 1)).toString());
}

/** A pack and an index each end in the SHA-1 of what comes before (gitformat-pack). Gives it, if it is right. */
async function save(reader: ByteReader, bytes: number, file: string): Promise<string> {
  const hash = createHash("sha1");
  let checksum = "";
  async function* content(): AsyncGenerator<Buffer> {
    for (let left = bytes - CHECKSUM_BYTES; left > 0; ) {
      const piece = await reader.take(Math.min(left, (await reader.peek(1)).length));
      left -= piece.length;
      hash.update(piece);
      yield piece;
    }
    const ending = await reader.take(CHECKSUM_BYTES);
    checksum = ending.toString("hex");
    if (checksum !== hash.digest("hex")) throw new Error("it was damaged on its way");
    yield ending;
  }
  // Read-only and flushed, as git leaves a pack.
  await pipeline(content, createWriteStream(file, { mode: 0o444, flush: true, highWaterMark: 2 ** 22 }));
  return checksum;
}
