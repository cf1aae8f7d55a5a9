// `git fetch origin pull/12/head`. A fork's commits are a stranger's, and a repository may have very many pull
// requests. So a head is fetched only when it is named, and never into the mirror, which pushes are judged against.
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { MINUTE } from "../../../protocol/time.ts";
import { distinct } from "../../../protocol/values.ts";
import type { Mirror } from "../cache/mirror.ts";
import type { Scratch } from "../cache/scratch.ts";
import { QuarantineRepository } from "../inspect/quarantine-repository.ts";
import { FLUSH, pktLine, pktSection } from "../pkt-line.ts";
import { refsOf } from "../refs.ts";
import type { Upstream } from "../upstream/upstream.ts";
import { readRequest, screenFetch, wantedIn } from "./dropped-objects.ts";
import { answerFetch, notOurs, startUploadPack } from "./upload-pack.ts";

const PULLS = "refs/pull/";
const NAMED = /(?<=ref-prefix )refs\/pull\/\d{1,10}\/head(?=\n|[\da-f]{4})/g;
const MOST_AT_ONCE = 32;
const MOST_REMEMBERED = 1000;
/** One fetch is several requests. */
const KEPT_MS = MINUTE;
const NOT_GRANTED = "forge_not_granted: this work was not signed to read pull requests";

interface Fetched {
  repository: QuarantineRepository;
  ready: Promise<void>;
  users: number;
  expiry?: NodeJS.Timeout;
}

export class PullHeads {
  readonly #upstream: Upstream;
  readonly #mirror: Mirror;
  readonly #scratch: Scratch;
  /** The heads that were listed lately. They only say when to look, since each fetch reads its refs again. */
  readonly #listed = new Map<string, string>();
  readonly #fetched = new Map<string, Fetched>();

  constructor(upstream: Upstream, mirror: Mirror, scratch: Scratch) {
    this.#upstream = upstream;
    this.#mirror = mirror;
    this.#scratch = scratch;
  }

  /** Any request of a fetch. One that is not about a pull request goes to the mirror. */
  async answer(body: Readable, protocol: string | undefined, isAllowed: boolean): Promise<Readable> {
    const request = await readRequest(body);
    const fromMirror = (orElse?: () => Promise<Readable | undefined>) =>
      answerFetch(this.#mirror, request, protocol, orElse);
    const named = distinct(request.match(NAMED) ?? []).slice(0, MOST_AT_ONCE);
    if (!isAllowed) return named.length > 0 ? Readable.from(pktLine(`ERR ${NOT_GRANTED}`)) : fromMirror();
    if (named.length > 0) {
      const [listing, heads] = await Promise.all([fromMirror().then(buffer), this.#list(named)]);
      if (this.#listed.size > MOST_REMEMBERED) this.#listed.clear();
      for (const [name, id] of heads) this.#listed.set(id, name);
      const lines = pktSection(heads.map(([name, id]) => `${id} ${name}`));
      return Readable.from(Buffer.concat([listing.subarray(0, -FLUSH.length), lines]));
    }
    const listed = distinct(
      wantedIn(request).flatMap((id) =>
        this.#listed.has(id) && !this.#mirror.holds([id]) ? [this.#listed.get(id) ?? ""] : [],
      ),
    );
    const answer = listed.length > 0 && (await this.#serve(listed, request, protocol));
    // Another broker may have given the listing.
    return answer || fromMirror(() => this.#serve([PULLS], request, protocol));
  }

  async #list(prefixes: string[]): Promise<[name: string, id: string][]> {
    return [...(await this.#upstream.list(prefixes)).ids].filter(([name]) => name.endsWith("/head"));
  }

  async #serve(
    prefixes: string[],
    request: string,
    protocol: string | undefined,
  ): Promise<Readable | undefined> {
    const wanted = new Set(wantedIn(request));
    const heads = (await this.#list(prefixes)).filter(([, id]) => wanted.has(id)).slice(0, MOST_AT_ONCE);
    if (heads.length === 0) return undefined;
    const { repository, release } = await this.#take(distinct(heads.map(([, id]) => id)).sort());
    try {
      const refs = this.#publish(repository, heads);
      const screened = await screenFetch(
        { remembered: () => refs, start: (args) => repository.start(args) },
        request,
      );
      if ("dropped" in screened) return notOurs(screened.dropped).on("close", release);
      const git = startUploadPack(repository, protocol);
      git.stdin.end(screened);
      git.exit.catch(() => {});
      return git.stdout.on("close", release);
    } catch (error) {
      release();
      throw error;
    }
  }

  /** A repository with the history of these commits. It lasts until a while after its last user has released it. */
  async #take(ids: string[]) {
    const name = ids.join();
    const fetched = this.#fetched.get(name) ?? this.#fetch(ids);
    this.#fetched.set(name, fetched);
    fetched.users++;
    clearTimeout(fetched.expiry);
    const forget = () => {
      if (this.#fetched.get(name) === fetched) this.#fetched.delete(name);
      void fetched.repository.remove();
    };
    await fetched.ready.catch((error) => {
      forget();
      throw error;
    });
    const release = () => {
      if (--fetched.users === 0) fetched.expiry = setTimeout(forget, KEPT_MS).unref();
    };
    return { repository: fetched.repository, release };
  }

  #fetch(ids: string[]): Fetched {
    const repository = new QuarantineRepository(this.#scratch, this.#mirror);
    const held = distinct([...this.#publish(repository, []).ids.values()]);
    return { repository, ready: this.#upstream.fetch(repository, ids, held), users: 0 };
  }

  /** Gives it the mirror's refs as they are now, and these. */
  #publish({ path }: QuarantineRepository, heads: [string, string][]) {
    const ids = new Map([...(this.#mirror.remembered()?.ids ?? []), ...heads]);
    writeFileSync(join(path, "refs.draft"), [...ids].map(([name, id]) => `${id} ${name}\n`).join(""));
    renameSync(join(path, "refs.draft"), join(path, "packed-refs"));
    return refsOf(ids, undefined);
  }
}
