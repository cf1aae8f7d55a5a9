// An agent's clone or fetch, served from the mirror by git itself.
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import type { Mirror } from "../cache/mirror.ts";
import { pktLine, pktSection } from "../pkt-line.ts";
import type { Repository } from "../repository.ts";
import { screenFetch } from "./dropped-objects.ts";
import { answerOfRefs, capabilitiesOf } from "./ref-answers.ts";

/** A request has one command, and git sends it first. */
const LISTS_REFS = /^00(14command=ls-refs\n|13command=ls-refs)/;

const isVersion2 = (protocol: string | undefined) => protocol?.split(":").includes("version=2");

const isWholeClone = (request: Buffer) =>
  request.includes("want ") && !request.includes("have ") && !request.includes("deepen ");

export function startUploadPack(repository: Repository, protocol: string | undefined, ...flags: string[]) {
  const env = { GIT_PROTOCOL: isVersion2(protocol) ? "version=2" : undefined };
  return repository.start(["upload-pack", "--stateless-rpc", ...flags, repository.path], { env });
}

export async function fetchAdvertisement(mirror: Mirror, protocol: string | undefined): Promise<Readable> {
  const ask = () => buffer(startUploadPack(mirror, protocol, "--advertise-refs").stdout);
  const refs = await (isVersion2(protocol) ? capabilitiesOf(mirror, ask) : answerOfRefs(mirror, "refs", ask));
  return Readable.from(isVersion2(protocol) ? [refs] : [pktSection(["# service=git-upload-pack"]), refs], {
    objectMode: false,
  });
}

export const notOurs = (id: string) => Readable.from(pktLine(`ERR upload-pack: not our ref ${id}`));

/** `orElse` may answer a request for what the mirror's refs do not reach. */
export async function answerFetch(
  mirror: Mirror,
  body: string,
  protocol: string | undefined,
  orElse?: () => Promise<Readable | undefined>,
): Promise<Readable> {
  const request = await screenFetch(mirror, body);
  if ("dropped" in request) return (await orElse?.()) ?? notOurs(request.dropped);
  const serve = () => serveRequest(mirror, request, protocol);
  if (!isVersion2(protocol) || !LISTS_REFS.test(body)) return serve();
  return Readable.from(await mirror.read(() => answerOfRefs(mirror, body, () => buffer(serve()))));
}

function serveRequest(mirror: Mirror, request: Buffer, protocol: string | undefined): Readable {
  const git = startUploadPack(mirror, protocol);
  git.stdin.end(request);
  if (isWholeClone(request)) git.exit.then(() => mirror.prepareForClones()).catch(() => {});
  git.exit
    .catch((error) => error.exitCode !== null && mirror.health.dropIfDamaged())
    .then(
      () => mirror.health.checkInBackground(),
      () => {},
    );
  return git.stdout;
}
