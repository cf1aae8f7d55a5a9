// The Agents page. It reads a bounded part of each index, so its cost does not grow with the ledger.
import type { AgentView, Refused } from "../../api/agents.ts";
import type { ConsoleInput, ConsoleOutput } from "../../api/console.ts";
import { ENDED_STATES, STATES } from "../../api/vocabulary.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import { formatTime } from "../../protocol/time.ts";
import { distinct } from "../../protocol/values.ts";
import { factsOf } from "../commit/facts.ts";
import type { Request } from "../context.ts";
import { lastSeen } from "../identity/sightings.ts";
import { tools } from "../work/calls.ts";
import { grantViewOf } from "../work/grants.ts";
import { pageOf } from "./board.ts";
import type { RecentRefusals } from "./recent-refusals.ts";

const AGENTS_ON_A_PAGE = 20;
/** How much is shown of an agent among the others, and on its own page. */
const BRIEFLY = { work: 5, grants: 5, refusals: 3 };
const AT_LENGTH = { work: 50, grants: 100, refusals: 10 };

const OPEN_STATES = STATES.filter((state) => !ENDED_STATES.includes(state));

/** Those with a use left, and those that are used up but still let their agent fetch. */
async function grantsOf({ broker, membership }: Request, name: string, limit: number) {
  const { ledger } = broker;
  const ranges = [INDEX.usableGrantsOf(name, ledger.now()), INDEX.ticketlessGrantsOf(name, ledger.now())];
  const entries = await Promise.all(ranges.map((range) => ledger.scan(range, { limit: limit + 1 })));
  const ids = distinct(entries.flat().map(({ key }) => key));
  const facts = factsOf(broker, membership);
  const grants = await ledger.getMany("grant", ids.slice(0, limit));
  return {
    grants: grants.flatMap((grant) => (grant ? grantViewOf(facts, grant) : [])),
    has_more_grants: ids.length > limit,
  };
}

async function describe(
  request: Request,
  name: string,
  refusals: Refused[],
  most: typeof BRIEFLY,
): Promise<AgentView> {
  const { broker, caller, membership } = request;
  const isAbsent = membership.registry.agents.get(name)?.isHuman !== false;
  const ranges = OPEN_STATES.map((state) => INDEX.inState(state, name));
  const { operations, next } = await pageOf(request, ranges, { limit: most.work }, () => true);
  const seenAt = await lastSeen(broker, membership, name);
  const offered = isAbsent
    ? []
    : (await tools({ ...request, caller: { ...caller, name, isHuman: false } })).tools;
  return {
    name,
    is_absent: isAbsent,
    seen_at: seenAt === undefined ? undefined : formatTime(seenAt),
    work: operations,
    has_more_work: next !== undefined,
    ...(await grantsOf(request, name, most.grants)),
    tools: offered.map(({ name, is_read, is_suspended }) => ({ name, is_read, is_suspended })),
    refusals: refusals.slice(0, most.refusals),
  };
}

export async function agents(
  request: Request,
  { name, after = "" }: ConsoleInput<"agents">,
  recent: RecentRefusals,
): Promise<ConsoleOutput<"agents">> {
  const { registry, pauses = [] } = request.membership;
  const listed = [...registry.agents].flatMap(([each, { isHuman }]) => (isHuman ? [] : each));
  const all = distinct([...listed, ...pauses.flatMap(({ agent }) => agent ?? [])]).sort();
  const names = name === undefined ? all.filter((each) => each > after) : [name];
  const page = names.slice(0, AGENTS_ON_A_PAGE);
  await request.broker.catchUp();
  const { byName, since } = await recent.read();
  const most = name === undefined ? BRIEFLY : AT_LENGTH;
  return {
    agents: await Promise.all(page.map((each) => describe(request, each, byName.get(each) ?? [], most))),
    next: names.length > page.length ? page.at(-1) : undefined,
    refusals_since: since,
  };
}
