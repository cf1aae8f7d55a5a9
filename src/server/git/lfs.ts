// The broker as a Git LFS server: the batch API, and basic transfers.
import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import * as z from "zod/mini";
import { Parcels } from "../../broker/commit/sent-ahead.ts";
import { NOT_SIGNED } from "../../connectors/git/inspect/pointers.ts";
import { lfsTooLarge } from "../../connectors/git/lfs/cargo.ts";
import { LFS_JSON } from "../../connectors/git/lfs/http-store.ts";
import { type LfsObject, sizeOfAll, verified, WrongContent } from "../../connectors/git/lfs/pointer.ts";
import { refuse } from "../../connectors/git/refusal.ts";
import { printableLines } from "../../protocol/printable.ts";
import { sha256Schema } from "../../protocol/scalars.ts";
import { urlOf } from "../agent-routes.ts";
import { malformed } from "../api-routes.ts";
import { failureOf } from "../errors.ts";
import type { Gateway } from "./gateway.ts";
import { type GatewayRoutes, refusingRoutes } from "./refusing-routes.ts";

/** Git LFS asks about a hundred at a time. */
const MOST_OBJECTS = 1000;
const BATCH_BYTES = 2 ** 18;

const objectSchema = z.object({ oid: sha256Schema, size: z.int().check(z.gte(0)) });
const batchSchema = z.object({
  operation: z.enum(["download", "upload"]),
  objects: z.array(objectSchema).check(z.maxLength(MOST_OBJECTS)),
  transfers: z.nullish(z.array(z.string()).check(z.refine((names) => names.includes("basic")))),
  hash_algo: z.nullish(z.literal("sha256")),
});

function objectIn({ params }: FastifyRequest): LfsObject {
  const { oid, size = "" } = params as Record<string, string | undefined>;
  const object = objectSchema.safeParse({ oid, size: /^\d+$/.test(size) ? Number(size) : size }).data;
  if (!object) throw malformed("an LFS object is named by its SHA-256 and its size");
  return object;
}

/** A bearer token is in git's settings, and goes to every link under the remote. A password has to be handed on. */
function linkTo(request: FastifyRequest, { oid, size }: LfsObject) {
  const { authorization = "" } = request.headers;
  const href = urlOf(request) + request.url.replace(/batch(\?.*)?$/, `${oid}/${size}`);
  return /^Basic /i.test(authorization) ? { href, header: { Authorization: authorization } } : { href };
}

/** What a token may upload to, or else the refusal. */
function uploadTarget(gateway: Gateway) {
  const { lfs } = gateway.readable();
  const { agent, remote, mayUploadLfs } = gateway.terms();
  if (!mayUploadLfs) throw refuse("lfs_unsupported", NOT_SIGNED);
  return {
    agent,
    limits: lfs.limits,
    parcel: ({ oid, size }: LfsObject) => ({ place: remote, sha256: oid, size }),
  };
}

export async function lfsRoutes(
  app: FastifyInstance,
  { broker, roots, onRequest, gatewayOf }: GatewayRoutes,
): Promise<void> {
  const parcels = new Parcels(broker);
  app.addContentTypeParser(
    LFS_JSON,
    { parseAs: "string", bodyLimit: BATCH_BYTES },
    app.getDefaultJsonParser("error", "error"),
  );
  // Git LFS prints the message of a JSON answer, and nothing of any other.
  const fail = (reply: FastifyReply, status: number, message: string) =>
    reply.code(status).type(LFS_JSON).send(JSON.stringify({ message }));
  app.setErrorHandler((error, request, reply) => {
    const { status, message } = failureOf(
      error instanceof WrongContent ? malformed(error.message) : error,
      request,
    );
    return fail(reply, status, `waybill: ${printableLines(message)}`);
  });

  const isWrite = ({ method, body }: FastifyRequest) =>
    method === "PUT" || batchSchema.safeParse(body).data?.operation === "upload";
  const lfsRoots = roots.map((root) => `${root}/info/lfs`);
  const route = refusingRoutes(app, { broker, roots: lfsRoots, onRequest, gatewayOf }, { isWrite, fail });

  /** Those that the client has to send. */
  async function lacking(gateway: Gateway, objects: readonly LfsObject[]): Promise<LfsObject[]> {
    // Finished work may repeat its push, and git-lfs then offers again what has landed.
    const published = new Set(await gateway.terms().git.lfs.published(objects));
    const fresh = objects.filter((object) => object.size > 0 && !published.has(object));
    if (fresh.length === 0) return [];
    const { agent, limits, parcel } = uploadTarget(gateway);
    if (sizeOfAll(fresh) > limits.packBytes) throw lfsTooLarge(limits);
    const held = await Promise.all(fresh.map((object) => parcels.has(agent, parcel(object))));
    return fresh.filter((_, index) => !held[index]);
  }

  route("POST", "objects/batch", async (gateway, request, reply) => {
    const batch = batchSchema.safeParse(request.body).data;
    if (!batch)
      throw malformed(`an LFS batch is of at most ${MOST_OBJECTS} SHA-256 objects, by basic transfer`);
    const { operation, objects } = batch;
    const linked = new Set(
      await (operation === "upload"
        ? lacking(gateway, objects)
        : gateway.readable().lfs.store.present(objects)),
    );
    const otherwise = operation === "download" && {
      error: { code: 404, message: "the upstream does not have this object" },
    };
    const answers = objects.map((object) =>
      linked.has(object)
        ? { ...object, authenticated: true, actions: { [operation]: linkTo(request, object) } }
        : { ...object, ...otherwise },
    );
    return reply.type(LFS_JSON).send(JSON.stringify({ transfer: "basic", objects: answers }));
  });

  route("GET", "objects/:oid/:size", async (gateway, request, reply) => {
    const object = objectIn(request);
    const content = verified(await gateway.readable().lfs.store.download(object), object);
    reply.type("application/octet-stream").header("content-length", object.size);
    return reply.send(Readable.from(content, { objectMode: false }));
  });

  route("PUT", "objects/:oid/:size", async (gateway, request, reply) => {
    const object = objectIn(request);
    const { agent, limits, parcel } = uploadTarget(gateway);
    if (object.size > limits.packBytes) throw lfsTooLarge(limits);
    // A refusal must leave the connection open, for its answer.
    const content = verified(request.raw.iterator({ destroyOnReturn: false }), object);
    await parcels
      .keep(agent, parcel(object), content, { bytes: limits.packBytes, count: limits.paths })
      .catch((error) => Promise.reject(request.raw.errored ? malformed("the upload was cut short") : error));
    return reply.send();
  });

  // This status has git-lfs push on without asking about locks.
  const noLocks = async (_: Gateway, __: FastifyRequest, reply: FastifyReply) =>
    fail(reply, 501, "waybill: the broker does not offer LFS locks");
  route("GET", "locks", noLocks);
  for (const path of ["locks", "locks/*"]) route("POST", path, noLocks);
}
