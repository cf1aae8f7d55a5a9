// The MCP servers that the broker has running. Each is started by its first call, and again after any fault.
import { canonical } from "../../protocol/canonical.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { Params } from "../../protocol/packet.ts";
import { SECOND } from "../../protocol/time.ts";
import { EffectRefusal } from "../connector.ts";
import { refuseEffect } from "../request.ts";
import type { Launch } from "./launch.ts";
import type { ToolResult } from "./output.ts";
import type { ToolSession } from "./session.ts";
import { type Definition, timeoutOf, wordingOf } from "./settings.ts";

const START_MS = 25 * SECOND;
/** A read is not held up for a list of the tools, and does not go long without one beside it. */
const LIST_LASTS_MS = 2 * SECOND;

interface Running {
  launch: Launch;
  stamp: string;
  opened: Promise<ToolSession>;
  session?: ToolSession;
  users: number;
  /** It takes no more calls, and is closed once those under way have ended. */
  isRetired?: boolean;
}

/** Hears the accepted tools that their server now words otherwise, or lacks. It throws if the call is of one of them. */
export type OnChange = (changed: Definition[]) => void;

export class Servers {
  readonly #current = new Map<string, Running>();
  readonly #all = new Set<Running>();

  /** A read is safe to send again, as is needed when a kept connection or session has gone stale. */
  read(
    name: string,
    launch: Launch,
    tool: Definition,
    values: Params,
    onChange: OnChange,
  ): Promise<ToolResult> {
    return this.#using(name, launch, async (session) => {
      if (session.listedAt === undefined) await compare(session, launch, onChange);
      const isAged = performance.now() - (session.listedAt ?? 0) > LIST_LASTS_MS;
      const [result] = await Promise.all([
        session.call(tool, values),
        isAged && compare(session, launch, onChange),
      ]);
      return result;
    });
  }

  /** `send` is called at most once, on a server that has just listed its tools. It must not throw. */
  write<T>(
    name: string,
    launch: Launch,
    onChange: OnChange,
    send: (session: ToolSession) => Promise<T>,
  ): Promise<T> {
    return this.#using(name, launch, async (session) => {
      await compare(session, launch, onChange);
      return send(session);
    });
  }

  /** Calls that are under way there still get their answers. */
  retire(name: string, running = this.#current.get(name)): void {
    if (!running) return;
    running.isRetired = true;
    if (this.#current.get(name) === running) this.#current.delete(name);
    if (running.users === 0) void this.#close(running);
  }

  /** Ends those that the operator has removed. */
  keepOnly(isKept: (name: string) => boolean): void {
    for (const name of this.#current.keys()) if (!isKept(name)) this.retire(name);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#all].map((running) => this.#close(running)));
  }

  async #close(running: Running): Promise<void> {
    await running.session?.close();
    this.#all.delete(running);
  }

  async #using<T>(
    name: string,
    launch: Launch,
    use: (session: ToolSession) => Promise<T>,
    mayRetry = true,
  ): Promise<T> {
    const running = this.#runningFor(name, launch);
    const [wasUp, startedAt] = [running.session?.listedAt !== undefined, performance.now()];
    running.users++;
    try {
      return await use(await running.opened);
    } catch (error) {
      if (error instanceof EffectRefusal) throw error;
      this.retire(name, running);
      const wasStale = wasUp && performance.now() - startedAt < SECOND;
      if (mayRetry && wasStale) return await this.#using(name, launch, use, false);
      throw refuseEffect("tool_unavailable", `${name} cannot be used: ${messageOf(error)}`);
    } finally {
      if (--running.users === 0 && running.isRetired) void this.#close(running);
    }
  }

  #runningFor(name: string, launch: Launch): Running {
    const current = this.#current.get(name);
    const isSame = current?.launch.settings === launch.settings;
    const settings = isSame ? current.stamp.split("\n", 1)[0] : canonical(launch.settings);
    const stamp = `${settings}\n${canonical(launch.secrets)}`;
    if (current?.stamp === stamp && !current.session?.isClosed) return Object.assign(current, { launch });
    this.retire(name);
    const open = async () => {
      // Only a broker that has such a server loads the library.
      const session = new (await import("./session.ts")).ToolSession(launch);
      running.session = session;
      await session.open(START_MS);
      return session;
    };
    const running: Running = { launch, stamp, users: 0, opened: open() };
    this.#current.set(name, running);
    this.#all.add(running);
    return running;
  }
}

async function compare(session: ToolSession, { settings }: Launch, onChange: OnChange): Promise<void> {
  const listed = await session.list(Math.min(START_MS, timeoutOf(settings)));
  session.listedAt = performance.now();
  const wordings = new Set(listed.map(wordingOf));
  const changed = settings.tools.filter((tool) => !wordings.has(wordingOf(tool)));
  if (changed.length > 0) onChange(changed);
}
