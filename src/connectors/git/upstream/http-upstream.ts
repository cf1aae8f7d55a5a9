// Reading an http(s) upstream (gitprotocol-v2, gitprotocol-pack). Reads are safe to repeat; pushes are not.
import { setMaxListeners } from "node:events";
import { feed, GitError, type GitOptions, outputOf } from "../git-process.ts";
import { DELIMITER, type PktReader, pktLine, pktSection } from "../pkt-line.ts";
import { type Refs, sha256Refusal, toRefs } from "../refs.ts";
import { refuse } from "../refusal.ts";
import type { GitRemoteOptions } from "../remote-types.ts";
import { type Repository, toLines } from "../repository.ts";
import type { HttpCredential } from "./http-credential.ts";
import { endpointOf, withCredential } from "./http-endpoint.ts";
import { pushOverHttp } from "./http-push.ts";
import { withoutProgress } from "./progress.ts";
import type { Upstream } from "./upstream.ts";

const VERSION_2 = { "git-protocol": "version=2" };
const MAX_LISTING_BYTES = 64 * 2 ** 20;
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
      const lines = await endpoint(call, readGreeting);
      speaksVersion2 = lines[0] === "version 2";
      if (!speaksVersion2)
        return toRefs(lines, /[\0 ]symref=HEAD:([^ ]+)/.exec(lines[0] ?? "")?.[1], prefixes);
    }
    const wishes = ["symrefs", ...["HEAD", ...prefixes].map((prefix) => `ref-prefix ${prefix}`)];
    const body = Buffer.concat([pktLine("command=ls-refs\n"), DELIMITER, pktSection(wishes)]);
    const lines = await endpoint({ ...call, body }, (answer) => answer.section(MAX_LISTING_BYTES));
    const head = lines.find((line) => line.includes(" HEAD symref-target:"));
    return toRefs(lines, head && /symref-target:([^ ]+)/.exec(head)?.[1], prefixes);
  }

  return {
    list: (prefixes) =>
      withCredential(options, async (credential) => {
        for (let isRetry = false; ; isRetry = true) {
          try {
            return await list(prefixes, credential);
          } catch (error) {
            // A kept connection may have gone stale, or the repository moved: start afresh, once.
            speaksVersion2 = false;
            const hasTimedOut = (error as NodeJS.ErrnoException).code === "UND_ERR_CONNECT_TIMEOUT";
            if (isRetry || hasTimedOut) throw error;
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

async function readGreeting(answer: PktReader): Promise<string[]> {
  let lines = await answer.section(MAX_LISTING_BYTES);
  if (lines[0]?.startsWith("# service=")) lines = await answer.section(MAX_LISTING_BYTES);
  if (lines.some((line) => /(^|[\0 ])object-format=sha256/.test(line))) throw sha256Refusal();
  return lines;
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
