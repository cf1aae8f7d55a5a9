// The compare-and-swap over smart HTTP: receive-pack moves the ref only if it is still at the old id.
import { open } from "node:fs/promises";
import { messageOf } from "../../../protocol/errors.ts";
import type { ReasonCode } from "../../../protocol/reasons.ts";
import type { SendResult } from "../../connector.ts";
import { hasIdleConnection } from "../../outbound/connections.ts";
import { pauseLeft } from "../../outbound/request.ts";
import { FLUSH } from "../pkt-line.ts";
import { refuse } from "../refusal.ts";
import type { GitRemoteOptions } from "../remote-types.ts";
import { readCredential } from "./http-credential.ts";
import { type SmartHttpEndpoint, StatusError, toReadRefusal } from "./http-endpoint.ts";
import { bytesToSend, readReport, swapCommand } from "./push-report.ts";
import { lacksPermission } from "./rejection.ts";
import { assertInTime, type RefUpdate, unknown } from "./upstream.ts";

const CHUNK_BYTES = 2 ** 18;
/** A server that turns a larger request away may hang up before its reason can be read. */
const PROBE_ABOVE_BYTES = 2 ** 16;
const ENDING_MS = 40;
/** Statuses that say that the request was not acted on. A time-out or a gateway's error says no such thing. */
const NOT_ACTED_ON: [statuses: number[], code: ReasonCode, meaning: string][] = [
  [[401], "broker_credentials_missing", "denies the broker access"],
  [[400, 403, 404, 405, 410, 413, 415, 422], "push_rejected", "refused the push"],
  [[301, 307, 308, 407, 429], "push_failed", "put the push off"],
];

export async function pushOverHttp(
  remote: GitRemoteOptions,
  endpoint: SmartHttpEndpoint,
  update: RefUpdate,
): Promise<SendResult> {
  const { ref, isLate } = update;
  assertInTime(isLate);
  const command = swapCommand(update);
  const startedAt = Date.now();
  const credential = await readCredential(remote);
  const call = { service: "git-receive-pack", credential } as const;
  const pack = await open(update.pack.file);
  const size = bytesToSend(update);
  let hasStarted = false;

  function onSending(): void {
    assertInTime(isLate);
    hasStarted = true;
  }

  async function* body(): AsyncGenerator<Uint8Array> {
    yield command;
    if (size > 0) yield* pack.createReadStream({ highWaterMark: CHUNK_BYTES });
  }

  try {
    if (size > PROBE_ABOVE_BYTES) await endpoint({ ...call, body: FLUSH }, async () => {});
    const headers = { "content-length": String(command.length + size) };
    const push = { ...call, headers, body: body(), onSending };
    // The report settles it. The upstream's hooks and housekeeping may hold the answer open for longer.
    let ending: Promise<unknown> | undefined;
    const result = await new Promise<SendResult>((resolve, reject) => {
      ending = endpoint(push, (answer) => readReport(answer, ref, credential.scrub).then(resolve)).catch(
        reject,
      );
    });
    await untilFree(remote, ending);
    if (result.outcome === "refused" && lacksPermission(result.reason))
      await remote.afterDenial?.(403, startedAt);
    return result;
  } catch (error) {
    const cause = credential.scrub(messageOf(error));
    const status = statusOf(error);
    const [, code, meaning] = NOT_ACTED_ON.find(([statuses]) => statuses.includes(status)) ?? [];
    if (hasStarted && !code) return unknown(`the upstream gave no clear answer to the push: ${cause}`);
    const retryAfterMs = pauseLeft(remote.url);
    // GitHub gives some of its rate limits as a 403.
    if (code && retryAfterMs) {
      const { reason } = refuse("push_failed", `the upstream put the push off: ${cause}`);
      return { outcome: "refused", reason, retryAfterMs };
    }
    // It is not sent again from here. A stage is, once everything has been checked again.
    const mayPass = code && (await remote.afterDenial?.(status, startedAt));
    const refusal = code
      ? refuse(mayPass ? "broker_credentials_missing" : code, `the upstream ${meaning}: ${cause}`)
      : toReadRefusal(error, credential, remote);
    return { outcome: "refused", reason: refusal.reason, retryAfterMs };
  } finally {
    pack.close().catch(() => {});
  }
}

/** The reading that follows a push would need a new connection, so this one is given a moment to come free. */
async function untilFree(remote: GitRemoteOptions, ending: Promise<unknown> | undefined): Promise<void> {
  if (hasIdleConnection(new URL(remote.url), { remote, timeoutMs: remote.limits.timeoutMs })) return;
  let timer: NodeJS.Timeout | undefined;
  await Promise.race([
    ending,
    new Promise((resolve) => {
      timer = setTimeout(resolve, ENDING_MS);
    }),
  ]);
  clearTimeout(timer);
}

function statusOf(error: unknown): number {
  if (error instanceof StatusError) return error.status;
  // Undici gives a proxy's demand for a login as an error, and not as an answer.
  return messageOf(error) === "Proxy Authentication Required (407)" ? 407 : 0;
}
