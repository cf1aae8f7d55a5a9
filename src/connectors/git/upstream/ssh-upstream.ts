// An upstream over ssh. The broker speaks git's protocol itself, so that it can open a session before it needs one
// and need not wait for one to close. Reads are safe to repeat; pushes are not.
import { setMaxListeners } from "node:events";
import { open } from "node:fs/promises";
import { SECOND } from "../../../protocol/time.ts";
import { EffectRefusal, type SendResult } from "../../connector.ts";
import { TooLongError } from "../pkt-line.ts";
import { type Refs, ZERO_ID } from "../refs.ts";
import type { GitRemoteOptions } from "../remote-types.ts";
import { openBinaryUpstream, unreachableFor } from "./binary-upstream.ts";
import { isVersion2, listingRequest, readGreeting, readListing, refsInGreeting } from "./listing.ts";
import { bytesToSend, readReport, swapCommand } from "./push-report.ts";
import type { SshAddress } from "./ssh-address.ts";
import { SshConnection } from "./ssh-connection.ts";
import type { SshSession } from "./ssh-session.ts";
import { assertInTime, type RefUpdate, type Upstream, unknown } from "./upstream.ts";

const SPARE_MS = 5 * SECOND;
/** About what TCP sends in its first round trip, and some 250 refs. */
const SHORT_GREETING_BYTES = 16_384;

/** A session that was opened ahead of need. It is used once at most, and ended if it is not wanted soon. */
class Spare {
  #session: Promise<SshSession | undefined> | undefined;
  readonly #timer = setTimeout(() => this.discard(), SPARE_MS).unref();

  constructor(opening: Promise<SshSession | undefined>) {
    this.#session = opening.catch(() => undefined);
  }

  get isKept(): boolean {
    return this.#session !== undefined;
  }

  async take(): Promise<SshSession | undefined> {
    const opening = this.#session;
    this.#session = undefined;
    clearTimeout(this.#timer);
    return opening;
  }

  discard(): void {
    void this.take().then((session) => session?.finish());
  }
}

/** Reads from a session to which no push has been sent. */
async function reading<T>(session: SshSession, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof EffectRefusal)) throw unreachableFor(await session.causeOf(error));
    session.finish();
    throw error;
  }
}

export function openSshUpstream(options: GitRemoteOptions, address: SshAddress): Upstream {
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const connection = new SshConnection(options, address, closing.signal, () => {
    for (const spare of [receiver, lister]) spare?.discard();
  });
  const throughGit = openBinaryUpstream(options, () => connection.gitEnvironment());
  let hasManyRefs = false;
  let lacksVersion2 = false;
  /** For the next push, and for the reading that follows it. */
  let [receiver, lister]: (Spare | undefined)[] = [];
  /** By ref, for a push that the upstream has accepted. */
  const confirmers = new Map<string, { commit: string; spare: Spare }>();

  /** A session lists only once, since git remembers the refs that it has read. */
  async function ask(session: SshSession, prefixes: readonly string[]): Promise<Refs> {
    void session.write(listingRequest(prefixes));
    const refs = await reading(session, () => readListing(session.answer, prefixes));
    session.finish();
    return refs;
  }

  /** The first version of the protocol greets with every ref. That saves a round trip, unless there are many. */
  async function list(prefixes: readonly string[]): Promise<Refs> {
    const isShort = !hasManyRefs;
    const session = await connection.start("git-upload-pack", isShort ? 0 : 2);
    const greeting = await reading(session, () =>
      readGreeting(session.answer, isShort ? SHORT_GREETING_BYTES : undefined).catch((error) => {
        if (!isShort || !(error instanceof TooLongError)) throw error;
      }),
    );
    if (!greeting) {
      hasManyRefs = true;
      session.stop("it lists too many refs");
      return list(prefixes);
    }
    if (isVersion2(greeting)) return ask(session, prefixes);
    session.finish();
    return refsInGreeting(greeting, prefixes);
  }

  /** A session that has read no ref yet, and waits to be asked. */
  async function openLister(): Promise<SshSession | undefined> {
    if (lacksVersion2) return undefined;
    const session = await connection.start("git-upload-pack", 2);
    if (isVersion2(await reading(session, () => readGreeting(session.answer)))) return session;
    lacksVersion2 = true;
    session.finish();
    return undefined;
  }

  /** A kept connection may have gone stale, so what fails on one is tried once more on a new one. */
  async function withFreshStart<T>(attempt: () => Promise<T>): Promise<T> {
    const wasOpen = connection.dropIfStale();
    try {
      return await attempt();
    } catch (error) {
      if (!wasOpen || closing.signal.aborted) throw error;
      connection.hangUp();
      return attempt();
    }
  }

  /** A host may answer a session from the state in which it began, so this is believed only if it shows the push. */
  async function confirmed(ref: string): Promise<Refs | undefined> {
    const { commit, spare } = confirmers.get(ref) ?? {};
    confirmers.delete(ref);
    const session = await spare?.take();
    const refs = session && (await ask(session, [ref]).catch(() => undefined));
    return (refs?.ids.get(ref) ?? ZERO_ID) === commit ? refs : undefined;
  }

  async function openReceiver(): Promise<SshSession> {
    const session = await connection.start("git-receive-pack");
    await reading(session, () => readGreeting(session.answer));
    return session;
  }

  async function swap(session: SshSession, update: RefUpdate, pack: AsyncIterable<Uint8Array> | undefined) {
    const sending = (async () => {
      void session.write(swapCommand(update));
      for await (const chunk of pack ?? []) if (!session.isOver) await session.write(chunk);
    })().catch(() => session.stop("the pack could not be read"));
    try {
      return await readReport(session.answer, update.ref);
    } catch (error) {
      return unknown(`the upstream gave no clear answer to the push: ${await session.causeOf(error)}`);
    } finally {
      // The report settles it. The upstream's hooks and housekeeping may go on for longer.
      void sending.then(() => session.finish(new Uint8Array()));
    }
  }

  async function push(update: RefUpdate): Promise<SendResult> {
    const { ref, commit, isLate } = update;
    assertInTime(isLate);
    const file = await open(update.pack.file);
    let session: SshSession | undefined;
    try {
      connection.dropIfStale();
      session = await receiver?.take();
      if (session?.isOver) session.finish();
      if (!session || session.isOver) session = await withFreshStart(openReceiver);
      assertInTime(isLate);
    } catch (error) {
      session?.finish();
      await file.close();
      throw error;
    }
    const swapping = swap(session, update, bytesToSend(update) > 0 ? file.createReadStream() : undefined);
    // It is asked nothing until the push has been answered.
    const spare = new Spare(lister?.isKept ? lister.take() : openLister());
    const result = await swapping;
    file.close().catch(() => {});
    for (const [other, { spare }] of confirmers) if (!spare.isKept) confirmers.delete(other);
    if (result.outcome === "accepted") confirmers.set(ref, { commit, spare });
    else spare.discard();
    return result;
  }

  return {
    list: async (prefixes) =>
      (prefixes.length === 1 && (await confirmed(String(prefixes[0])))) ||
      withFreshStart(() => list(prefixes)),

    fetch: throughGit.fetch,

    expectPush() {
      connection.dropIfStale();
      if (!receiver?.isKept) receiver = new Spare(openReceiver());
      if (!lister?.isKept) lister = new Spare(openLister());
    },

    push,

    hangUp: () => connection.hangUp(),

    async close() {
      closing.abort(new Error("the broker is stopping"));
      await throughGit.close();
      await connection.close();
    },
  };
}
