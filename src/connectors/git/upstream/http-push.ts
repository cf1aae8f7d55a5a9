// The compare-and-swap over smart HTTP: receive-pack moves the ref only if it is still at the old id.
import { type FileHandle, open } from "node:fs/promises";
import type { SendResult } from "../../connector.ts";
import { FLUSH, PktReader, pktSection } from "../pkt-line.ts";
import { ZERO_ID } from "../refs.ts";
import type { HttpCredential } from "./http-credential.ts";
import { causeOf, type Endpoint, StatusError, toReadRefusal } from "./http-endpoint.ts";
import { assertInTime, type RefUpdate, refused, unknown } from "./upstream.ts";

const CHUNK_BYTES = 2 ** 18;
/** A server that turns a larger request away may hang up before its reason can be read. */
const PROBE_ABOVE_BYTES = 2 ** 16;
const MAX_REPORT_BYTES = 2 ** 20;
const KEPT_REMARK_CHARACTERS = 16_384;
/** Statuses that say that the request was not acted on. A time-out or a gateway's error says no such thing. */
const NOT_ACTED_ON = {
  rejected: [400, 403, 404, 405, 410, 413, 415, 422],
  forNow: [301, 307, 308, 407, 429],
};

export async function pushOverHttp(endpoint: Endpoint, update: RefUpdate): Promise<SendResult> {
  const { ref, old, commit, isLate } = update;
  assertInTime(isLate);
  const command = pktSection([`${old ?? ZERO_ID} ${commit} ${ref}\0 report-status side-band-64k quiet`]);
  const credential = await endpoint.credential();
  const pack = await open(update.pack.file);
  const size = update.pack.bytes;
  let hasStarted = false;
  let isOver = false;

  async function* body(): AsyncGenerator<Uint8Array> {
    let head: Uint8Array[] = [command];
    for await (const chunk of chunksOf(pack, size)) {
      if (isOver) return;
      if (!hasStarted) assertInTime(isLate);
      hasStarted = true;
      yield Buffer.concat([...head, chunk]);
      head = [];
    }
  }

  try {
    if (size > PROBE_ABOVE_BYTES) {
      await endpoint.post("git-receive-pack", { credential, body: FLUSH, isOnceOnly: true }, async () => {});
    }
    const headers = { "content-length": String(command.length + size) };
    const call = { credential, headers, body: body(), isOnceOnly: true };
    // The report settles it. The upstream's hooks and housekeeping may hold the answer open for longer.
    return await new Promise((resolve, reject) => {
      endpoint
        .post("git-receive-pack", call, (answer) => readReport(answer, ref, credential).then(resolve))
        .catch(reject);
    });
  } catch (error) {
    const cause = credential.scrub(causeOf(error));
    const refusal = error instanceof StatusError ? refusalFor(error.status, cause) : undefined;
    if (refusal) return refusal;
    if (!hasStarted) throw toReadRefusal(error, credential);
    return unknown(`the upstream gave no clear answer to the push: ${cause}`);
  } finally {
    isOver = true;
    pack.close().catch(() => {});
  }
}

async function* chunksOf(file: FileHandle, size: number): AsyncGenerator<Uint8Array> {
  const buffer = Buffer.allocUnsafe(Math.min(size, CHUNK_BYTES));
  for (let position = 0; position < size; ) {
    const { bytesRead } = await file.read({ buffer, position });
    if (bytesRead === 0) throw new Error("the pack was cut short on the broker's disk");
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

function refusalFor(status: number, cause: string): SendResult | undefined {
  if (status === 401)
    return refused("broker_credentials_missing", `the upstream denies the broker access: ${cause}`);
  if (NOT_ACTED_ON.rejected.includes(status))
    return refused("push_rejected", `the upstream refused the push: ${cause}`);
  if (NOT_ACTED_ON.forNow.includes(status))
    return refused("push_failed", `the upstream put the push off: ${cause}`);
  return undefined;
}

async function readReport(answer: PktReader, ref: string, { scrub }: HttpCredential): Promise<SendResult> {
  let remarks = "";
  const report = new PktReader(
    answer.data((text) => {
      remarks = scrub(remarks + text).slice(-KEPT_REMARK_CHARACTERS);
    }),
  );
  const [unpack = "", ...statuses] = await report.section(MAX_REPORT_BYTES);
  if (unpack === "unpack ok" && statuses.includes(`ok ${ref}`)) return { outcome: "accepted" };
  await report.drain();
  const why = statuses.find((status) => status.startsWith(`ng ${ref} `))?.slice(`ng ${ref} `.length);
  if (why === undefined) return unknown(`the upstream's report does not mention the branch. ${remarks}`);
  const unpackFault = unpack === "unpack ok" ? "" : unpack;
  return refused("push_rejected", scrub(`the upstream refused the push (${why}) ${unpackFault} ${remarks}`));
}
