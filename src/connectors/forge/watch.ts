// When to look at which pull request. One list for each repository shows what people have touched. Checks do not show
// there, so each is also looked at by itself, less often as it goes quiet. Every request is paid for from a budget.
import { HOUR, MINUTE, SECOND } from "../../protocol/time.ts";
import { EffectRefusal, type Following, type Round, type Watched } from "../connector.ts";
import { requireRemote } from "../git/connector.ts";
import type { Forge } from "./forge.ts";
import { findForge, noForge } from "./forges.ts";
import { endOf, lookAt, type Memory, pullRequestOf } from "./look.ts";
import { findSought, isSoughtBy, isUnlinked } from "./sought.ts";
import { type ForgeRemotes, forgeOf } from "./writing.ts";

const SHORTEST_PAUSE_MS = 2 * SECOND;
const LONGEST_PAUSE_MS = 15 * MINUTE;
const LIST_EVERY_MS = 20 * SECOND;
const MAX_LISTED = 1000;
const LOOKS_AT_ONCE = 10;

/** Shares of the hourly budget. The rest is for the look that is under way when nothing is left. */
const [SAVED, EARNED] = [0.1, 0.85];

class RequestBudget {
  #left: number;
  #at: number;
  readonly #hourly: number;

  constructor(hourly: number, now: number) {
    this.#hourly = hourly;
    this.#left = hourly * SAVED;
    this.#at = now;
  }

  leftAt(now: number): number {
    const earned = (Math.max(0, now - this.#at) / HOUR) * this.#hourly * EARNED;
    this.#left = Math.min(this.#hourly * SAVED, this.#left + earned);
    this.#at = now;
    return this.#left;
  }

  spend(): void {
    this.#left--;
  }
}

interface Pace extends Memory {
  lastLanding: number;
  /** When something last happened to it, and when it was last looked at. */
  activeAt: number;
  lookedAt: number;
  /** Its `updated_at` in the latest list or look. */
  listed: string | undefined;
  isChanged: boolean;
  fault?: string | undefined;
}

/** 0 until it is due. When the budget is short, what is lively goes well before what is quiet. */
function urgencyOf({ activeAt, lookedAt, isChanged }: Pace, now: number): number {
  const pause = Math.min(LONGEST_PAUSE_MS, Math.max(SHORTEST_PAUSE_MS, (now - activeAt) / 4));
  // Either way round, since the clock may have stepped back.
  const waited = Math.abs(now - lookedAt);
  return isChanged ? Number.MAX_SAFE_INTEGER : waited < pause ? 0 : waited / pause ** 2;
}

export function watchPullRequests(remotes: ForgeRemotes, clock = Date.now): Following {
  const paces = new Map<string, Pace>();
  const budgets = new Map<string, RequestBudget>();
  const lists = new Map<string, { at: number; newest?: string | undefined; fault?: string }>();
  const busy = new Set<string>();

  function paceOf({ key, lastLanding, stamp }: Watched): Pace {
    const now = clock();
    const activeAt = Math.min(now, stamp ? Date.parse(stamp) : now);
    const lookedAt = now - Math.min(LONGEST_PAUSE_MS, Math.max(SHORTEST_PAUSE_MS, now - activeAt));
    const pace = paces.get(key) ?? { lastLanding, activeAt, lookedAt, listed: stamp, isChanged: false };
    if (pace.lastLanding !== lastLanding) Object.assign(pace, { lastLanding, activeAt: now });
    paces.set(key, pace);
    return pace;
  }

  /** Reads as far back as the list before it did, or at first, as the oldest look. */
  async function list(forge: Forge, all: Watched[], since: string | undefined, { report }: Round) {
    const seeking = all.filter(isUnlinked);
    const byNumber = new Map(all.map((watched) => [watched.link?.number, paceOf(watched)]));
    const [oldest = since] = since ? [] : all.flatMap(({ stamp }) => stamp ?? []).sort();
    let [newest, count]: [string | undefined, number] = [undefined, 0];
    for await (const pull of forge.pullRequests("all", "updated")) {
      const { number, state, updated_at } = pull;
      for (const watched of seeking)
        if (await isSoughtBy(forge, watched, pull)) await report(watched, endOf(pull));
      newest ??= updated_at;
      const pace = byNumber.get(number);
      if (pace && (state !== "open" || (pace.listed ?? updated_at) !== updated_at))
        Object.assign(pace, { isChanged: true, activeAt: clock() });
      if (pace) pace.listed = updated_at;
      // Short of a page, so that the usual list is one request.
      if (++count >= MAX_LISTED || (count >= 40 && (!oldest || updated_at <= oldest))) break;
    }
    return newest ?? since;
  }

  async function look(forge: Forge, watched: Watched, { report, complain }: Round): Promise<void> {
    const pace = paceOf(watched);
    Object.assign(pace, { isChanged: false, lookedAt: clock() });
    try {
      const git = requireRemote(remotes.git, watched.pins.remote ?? "");
      const seen = await lookAt(forge, git, watched, pace, clock());
      if (pace.listed !== undefined && pace.listed !== pace.updatedAt) pace.activeAt = clock();
      Object.assign(pace, { listed: pace.updatedAt, fault: undefined });
      await report(watched, seen);
    } catch (error) {
      if (pace.fault !== String(error)) complain(error, watched);
      pace.fault = String(error);
      if (isLasting(error)) await report(watched, { obstacle: "unreadable" });
    }
  }

  async function attend(remote: string, all: Watched[], round: Round, remoteCount: number): Promise<void> {
    let budget: RequestBudget | undefined;
    const forge = await findForge(remotes.forge(remote), () => budget?.spend());
    if (!forge) throw new EffectRefusal(noForge(remote));
    budget = budgets.get(forge.access.api) ?? new RequestBudget(forge.hourlyBudget, clock());
    budgets.set(forge.access.api, budget);

    const last = lists.get(remote);
    if (!last || Math.abs(clock() - last.at) >= LIST_EVERY_MS * remoteCount) {
      // Looks leave the budget near nothing, and must not crowd the list out.
      if (budget.leftAt(clock()) < -forge.hourlyBudget / 50) return;
      lists.set(remote, { at: clock(), newest: await list(forge, all, last?.newest, round) });
    }
    const now = clock();
    const due = all
      .filter((watched) => !isUnlinked(watched))
      .map((watched) => ({ watched, urgency: urgencyOf(paceOf(watched), now) }))
      .filter(({ urgency }) => urgency > 0)
      .sort((a, b) => b.urgency - a.urgency);
    for (const { watched } of due.slice(0, LOOKS_AT_ONCE))
      if (!round.signal.aborted && budget.leftAt(clock()) > 0) await look(forge, watched, round);
  }

  async function attendSafely(
    remote: string,
    all: Watched[],
    round: Round,
    remoteCount: number,
  ): Promise<void> {
    const last = lists.get(remote);
    if (busy.has(remote) || (last?.fault && Math.abs(clock() - last.at) < LIST_EVERY_MS * remoteCount))
      return;
    busy.add(remote);
    try {
      await attend(remote, all, round, remoteCount);
    } catch (error) {
      // A remote that is only pushed to need not have a forge.
      if (last?.fault !== String(error) && !all.every(isUnlinked)) round.complain(error);
      lists.set(remote, { ...last, at: clock(), fault: String(error) });
      if (isLasting(error))
        for (const watched of all) await round.report(watched, { obstacle: "unreadable" });
    } finally {
      busy.delete(remote);
    }
  }

  return {
    async endOf(watched) {
      const forge = await forgeOf(remotes, watched.pins.remote);
      const pull = await (isUnlinked(watched) ? findSought : pullRequestOf)(forge, watched);
      return pull ? endOf(pull) : {};
    },
    async round(all, round) {
      const keys = new Set(all.map(({ key }) => key));
      for (const key of paces.keys()) if (!keys.has(key)) paces.delete(key);
      const names = [...new Set(all.map(({ pins }) => pins.remote ?? ""))];
      const at = (remote: string) => all.filter(({ pins }) => pins.remote === remote);
      await Promise.all(names.map((remote) => attendSafely(remote, at(remote), round, names.length)));
    },
  };
}

/** An outage passes by itself. Anything else, a person must hear of. */
const isLasting = (error: unknown) =>
  error instanceof EffectRefusal && error.reason.code !== "request_failed";
