// An agent's clone or fetch, served from the mirror by git itself.
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import type { Mirror } from "../cache/mirror.ts";
import { pktLine, pktSection } from "../pkt-line.ts";
import { screenFetch } from "./dropped-objects.ts";

const isVersion2 = (protocol: string | undefined) => protocol?.split(":").includes("version=2");

function startUploadPack(mirror: Mirror, protocol: string | undefined, ...flags: string[]) {
  const env = { GIT_PROTOCOL: isVersion2(protocol) ? "version=2" : undefined };
  return mirror.start(["upload-pack", "--stateless-rpc", ...flags, mirror.path], { env });
}

export async function fetchAdvertisement(mirror: Mirror, protocol: string | undefined): Promise<Readable> {
  const refs = await buffer(startUploadPack(mirror, protocol, "--advertise-refs").stdout);
  return Readable.from(isVersion2(protocol) ? [refs] : [pktSection(["# service=git-upload-pack"]), refs], {
    objectMode: false,
  });
}

export async function answerFetch(
  mirror: Mirror,
  body: Readable,
  protocol: string | undefined,
): Promise<Readable> {
  const request = await screenFetch(mirror, body);
  if ("dropped" in request) return Readable.from(pktLine(`ERR upload-pack: not our ref ${request.dropped}`));
  const git = startUploadPack(mirror, protocol);
  git.stdin.end(request);
  git.exit
    .catch((error) => error.exitCode !== null && mirror.health.dropIfDamaged())
    .then(
      () => mirror.health.checkInBackground(),
      () => {},
    );
  return git.stdout;
}
