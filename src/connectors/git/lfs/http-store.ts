// An upstream's LFS server: its batch API, and basic transfers.
import { PassThrough } from "node:stream";
import { pipeline } from "node:stream/promises";
import * as z from "zod/mini";
import { messageOf } from "../../../protocol/errors.ts";
import { MINUTE } from "../../../protocol/time.ts";
import { EffectRefusal } from "../../connector.ts";
import { type HttpAnswer, type Outgoing, pauseLeft, request, textOf } from "../../outbound/request.ts";
import { refuse } from "../refusal.ts";
import type { GitRemoteOptions } from "../remote-types.ts";
import {
  follow,
  jsonIn,
  type LfsAccess,
  type LfsLink,
  type LfsOperation,
  lfsAccess,
  linkSchema,
} from "./access.ts";
import type { LfsObject } from "./pointer.ts";
import type { LfsStore } from "./types.ts";

export const LFS_JSON = "application/vnd.git-lfs+json";

/** The most that GitHub takes in one request. */
const BATCH = 100;
const TRANSFERS_AT_ONCE = 4;
const MAX_ANSWER_BYTES = 2 ** 22;
const MAX_REMEMBERED = 2000;
/** Well inside the life that hosts give a link. */
const LINK_MS = MINUTE;

const link = z.nullish(linkSchema);
const answerSchema = z.object({
  objects: z.array(
    z.object({
      oid: z.string(),
      error: z.nullish(z.object({ code: z.number(), message: z.nullish(z.string()) })),
      actions: z.nullish(z.object({ download: link, upload: link, verify: link })),
    }),
  ),
});
const explanationSchema = z.object({ message: z.string() });

function* batchesOf<T>(items: readonly T[]): Generator<T[]> {
  for (let start = 0; start < items.length; start += BATCH) yield items.slice(start, start + BATCH);
}

/** The HTTP status behind a refusal. */
const statuses = new WeakMap<EffectRefusal, number>();

function refusalFor(status: number, cause: string, retryAfterMs?: number): EffectRefusal {
  if (status === 401 || status === 403)
    return refuse(
      "broker_credentials_missing",
      `the upstream denies the broker its LFS files: ${cause}`,
      retryAfterMs,
    );
  return [413, 422, 507].includes(status)
    ? refuse("push_rejected", `the upstream refused the LFS files: ${cause}`)
    : refuse("remote_unreachable", `cannot reach the upstream's LFS files: ${cause}`, retryAfterMs);
}

export function openHttpStore(remote: GitRemoteOptions): LfsStore {
  /** A client asks about a hundred objects, and then for each. These spare the upstream a question for each. */
  const links = new Map<string, { access: LfsAccess; link: LfsLink; until: number }>();

  async function call<T>(
    access: LfsAccess,
    to: LfsLink,
    { headers, ...outgoing }: Pick<Outgoing, "method" | "headers" | "body">,
    read: (answer: HttpAnswer) => Promise<T>,
  ): Promise<T> {
    try {
      const target = follow(access, to);
      const route = { remote, timeoutMs: remote.limits.timeoutMs, follows: "any origin" } as const;
      const all = { "user-agent": "git-lfs/3 (waybill)", ...headers, ...target.headers };
      return await request({ ...route, ...outgoing, url: target.url, headers: all }, async (answer) => {
        const { statusCode, url } = answer;
        if (statusCode < 300) return read(answer);
        const text = await textOf(answer, MAX_ANSWER_BYTES);
        const said = explanationSchema.safeParse(jsonIn(text)).data?.message ?? "";
        const isElsewhere = url.origin !== new URL(access.url).origin;
        const where = isElsewhere ? ` from ${url.host}, which is not given the remote's credential` : "";
        const cause = access.scrub(`HTTP ${statusCode}${where} ${said}`);
        const isAbsent = to.href.endsWith("/objects/batch") && [404, 405, 501].includes(statusCode);
        const refusal = isAbsent
          ? refuse("lfs_unsupported", `the upstream does not offer Git LFS: ${cause}`)
          : refusalFor(statusCode, cause, pauseLeft(target.url));
        statuses.set(refusal, statusCode);
        throw refusal;
      });
    } catch (error) {
      throw error instanceof EffectRefusal ? error : refusalFor(0, access.scrub(messageOf(error)));
    }
  }

  const post = (access: LfsAccess, to: LfsLink, body: object) =>
    call(
      access,
      to,
      { method: "POST", headers: { accept: LFS_JSON, "content-type": LFS_JSON }, body: JSON.stringify(body) },
      (answer) => textOf(answer, MAX_ANSWER_BYTES),
    );

  /** A batch changes nothing, so it is asked again while a credential that renews itself may yet be taken. */
  async function ask(operation: LfsOperation, wanted: readonly LfsObject[]) {
    for (const startedAt = Date.now(); ; ) {
      try {
        return await askOnce(operation, wanted);
      } catch (error) {
        const status = error instanceof EffectRefusal ? statuses.get(error) : undefined;
        if (status === undefined || !(await remote.afterDenial?.(status, startedAt))) throw error;
      }
    }
  }

  async function askOnce(operation: LfsOperation, wanted: readonly LfsObject[]) {
    const access = await lfsAccess(remote, operation);
    const objects = wanted.map(({ oid, size }) => ({ oid, size }));
    const batch = { href: `${access.url}/objects/batch` };
    const text = await post(access, batch, { operation, transfers: ["basic"], objects });
    const answer = answerSchema.safeParse(jsonIn(text)).data;
    if (!answer) throw refuse("lfs_unsupported", "the upstream does not answer as a Git LFS server does");
    return { access, answers: new Map(answer.objects.map((each) => [each.oid, each])) };
  }

  async function present<T extends LfsObject>(objects: readonly T[]): Promise<T[]> {
    const found: T[] = [];
    for (const batch of batchesOf(objects)) {
      const { access, answers } = await ask("download", batch);
      if (links.size > MAX_REMEMBERED) links.clear();
      for (const object of batch) {
        const { error, actions } = answers.get(object.oid) ?? {};
        links.delete(object.oid);
        if (error && ![404, 410, 422].includes(error.code))
          throw refusalFor(error.code, access.scrub(error.message ?? `error ${error.code}`));
        if (error || !actions?.download) continue;
        links.set(object.oid, { access, link: actions.download, until: performance.now() + LINK_MS });
        found.push(object);
      }
    }
    return found;
  }

  return {
    present,

    async download(object) {
      if ((links.get(object.oid)?.until ?? 0) < performance.now()) await present([object]);
      const { access, link } = links.get(object.oid) ?? {};
      if (!access || !link)
        throw refuse("lfs_object_missing", `the upstream has no LFS object ${object.oid}`);
      return new Promise((resolve, reject) => {
        call(access, link, { method: "GET", headers: {} }, ({ body }) => {
          const content = new PassThrough().on("error", () => {});
          resolve(content);
          return pipeline(body, content);
        }).catch(reject);
      });
    },

    async upload(objects, open) {
      for (const waiting of batchesOf(objects)) {
        const { access, answers } = await ask("upload", waiting);
        const send = async ({ oid, size }: LfsObject) => {
          const { error, actions } = answers.get(oid) ?? {};
          if (error) throw refusalFor(error.code, access.scrub(error.message ?? `error ${error.code}`));
          if (!actions?.upload) return;
          const headers = { "content-type": "application/octet-stream", "content-length": String(size) };
          const body = await open({ oid, size });
          await call(access, actions.upload, { method: "PUT", headers, body }, (answer) =>
            answer.body.dump(),
          );
          if (actions.verify) await post(access, actions.verify, { oid, size });
        };
        // After a failure no more are begun, and those under way end before anybody is told.
        const failures: unknown[] = [];
        const lane = async () => {
          for (let next = waiting.pop(); next && failures.length === 0; next = waiting.pop())
            await send(next).catch((error) => failures.push(error));
        };
        await Promise.all(Array.from({ length: TRANSFERS_AT_ONCE }, lane));
        if (failures.length > 0) throw failures[0];
      }
    },
  };
}
