// Reading an http(s) upstream (gitprotocol-v2, gitprotocol-pack). Reads are safe to repeat; pushes are not.
import { setMaxListeners } from "node:events";
import { feed, GitError, type GitOptions, outputOf } from "../git-process.ts";
import { type PktReader, pktLine, pktSection } from "../pkt-line.ts";
import type { Refs } from "../refs.ts";
import { refuse } from "../refusal.ts";
import type { GitRemoteOptions } from "../remote-types.ts";
import { type Repository, toLines } from "../repository.ts";
import type { HttpCredential } from "./http-credential.ts";
import { endpointOf, withCredential } from "./http-endpoint.ts";
import { pushOverHttp } from "./http-push.ts";
import { isVersion2, listingRequest, readGreeting, readListing, refsInGreeting } from "./listing.ts";
import { withoutProgress } from "./progress.ts";
import type { Upstream } from "./upstream.ts";

const VERSION_2 = { "git-protocol": "version=2" };
const CONNECTION_LOST = ["UND_ERR_SOCKET", "ECONNRESET", "EPIPE"];
const FETCH_CAPABILITIES = "multi_ack_detailed side-band-64k thin-pack ofs-delta";
const CHECK_HISTORY = [
  "rev-list",
  "--objects",
  "--quiet",
  "--progress=Checking connectivity",
  "--stdin",
  "--not",
  "--all",
];

export function openHttpUpstream(options: GitRemoteOptions): Upstream {
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const endpoint = endpointOf(options, closing.signal);
  const service = "git-upload-pack";
  let speaksVersion2 = false;

  async function list(prefixes: readonly string[], credential: HttpCredential): Promise<Refs> {
    // It is asked again if it fails, so it can risk a connection of any age.
    const call = { service, credential, headers: VERSION_2, maxIdleMs: Infinity } as const;
    if (!speaksVersion2) {
      const greeting = await endpoint(call, readGreeting);
      speaksVersion2 = isVersion2(greeting);
      if (!speaksVersion2) return refsInGreeting(greeting, prefixes);
    }
    return endpoint({ ...call, body: listingRequest(prefixes) }, (answer) => readListing(answer, prefixes));
  }

  return {
    list: (prefixes) =>
      withCredential(options, async (credential) => {
        for (let isRetry = false; ; isRetry = true) {
          try {
            return await list(prefixes, credential);
          } catch (error) {
            // A kept connection may have gone stale, or the repository moved: try once more. Only a move needs
            // the greeting again.
            const { code = "" } = error as NodeJS.ErrnoException;
            if (isRetry || !CONNECTION_LOST.includes(code)) speaksVersion2 = false;
            if (isRetry || code === "UND_ERR_CONNECT_TIMEOUT") throw error;
          }
        }
      }),

    async fetch(into, wanted, held, onProgress) {
      // The connection limits the upstream's silence, so git needs no limit of its own.
      const patient = { signal: closing.signal, mayBeSilent: () => true, onStderr: onProgress };
      // Every server takes this first version of the request, and one round of it is enough.
      const body = Buffer.concat([
        pktSection(
          wanted.map((id, index) => (index === 0 ? `want ${id} ${FETCH_CAPABILITIES}` : `want ${id}`)),
        ),
        ...held.map((id) => pktLine(`have ${id}\n`)),
        pktLine("done\n"),
      ]);
      await withCredential(options, (credential) =>
        endpoint({ service, credential, body }, (answer) => storePack(into, answer, patient)).catch(
          (error) => {
            throw error instanceof GitError ? refuse("git_failed", withoutProgress(error.message)) : error;
          },
        ),
      );
      await into.run(CHECK_HISTORY, toLines(wanted), patient).catch((error) => {
        throw refuse(
          "git_failed",
          `the upstream's history is not whole, as in a shallow repository: ${withoutProgress(error.stderr ?? error.message)}`,
        );
      });
    },

    push: (update) => pushOverHttp(options, endpoint, update),
    close: async () => closing.abort(new Error("the broker is stopping")),
  };
}

async function storePack(into: Repository, answer: PktReader, options: GitOptions): Promise<void> {
  const git = into.start(["index-pack", "--stdin", "--fix-thin", "-v"], options);
  try {
    for await (const chunk of answer.data(options.onStderr)) await feed(git, chunk);
    await outputOf(git);
  } finally {
    git.stdout.destroy();
  }
}
