import { type Destination, ROUNDS } from "../../api/notify.ts";
import { reason } from "../../protocol/reasons.ts";
import { MINUTE, SECOND } from "../../protocol/time.ts";
import { type Channel, channelId } from "../core/channel.ts";
import { deadlineToday, stepsSoFar } from "../core/clock.ts";
import { type Caller, type Draft, requestRule, rule } from "../core/draft.ts";
import { INDEX } from "../core/indexes.ts";
import { note, refuse } from "../core/journal.ts";
import { notPermitted } from "../core/rights.ts";

const MOST_CHANNELS = 10;
const LEASE_MS = 30 * SECOND;
const LONGEST_PAUSE_MS = 5 * MINUTE;

/** The receipt names no address, since that is often the secret. */
function recorded(draft: Draft, decision: string, actor: string, { name, destination }: Channel) {
  const details = { channel: { name, type: destination.type } };
  return {
    decision: "RECORDED" as const,
    receipt: note(draft, undefined, { kind: "channel", decision, actor, details }),
  };
}

/** Plain HTTP reaches what trusts the broker's network, and the desktop is the broker's own. */
function operatorsOnly(destination: Destination): string | undefined {
  if (destination.type === "desktop") return "use the desktop of the broker's machine";
  return /^https:/i.test(destination.url) ? undefined : "have the broker send to an address without https";
}

type NewChannel = Pick<Channel, "name" | "destination" | "brokerUrl" | "enrolled"> & { caller: Caller };

export const addChannel = requestRule((draft, { caller, ...given }: NewChannel) => {
  const { name: person, isHuman, isOperator } = caller;
  const request = { kind: "channel", actor: person };
  if (!isHuman && !isOperator) return refuse(draft, request, notPermitted("a person", "add a channel"));
  const reserved = operatorsOnly(given.destination);
  if (reserved && !isOperator) return refuse(draft, request, notPermitted("an operator", reserved));
  const theirs = draft
    .find(INDEX.channelsOf(person))
    .flatMap((id) => draft.get("channel", id) ?? [])
    .filter(({ enrolled }) => enrolled === given.enrolled);
  if (theirs.some(({ name }) => name === given.name))
    return refuse(
      draft,
      request,
      reason("channel_exists", `you have a channel called ${given.name} already`),
    );
  if (theirs.length >= MOST_CHANNELS)
    return refuse(draft, request, reason("channel_limit", `you have ${MOST_CHANNELS} channels already`));
  const receipt = draft.nextSeq;
  const channel = {
    ...given,
    person,
    receipt,
    told: { first: receipt, reminder: receipt, operator: receipt },
  };
  draft.put("channel", channelId(person, given.name), channel);
  return recorded(draft, "added", person, channel);
});

export const removeChannel = requestRule((draft, { caller, name }: { caller: Caller; name: string }) => {
  const id = channelId(caller.name, name);
  const channel = draft.get("channel", id);
  if (!channel) return { decision: "UNCHANGED" };
  draft.put("channel", id, null);
  return recorded(draft, "removed", caller.name, channel);
});

/** Changes a channel, unless it was removed or replaced since it was read. Gives whether it did. */
function update(draft: Draft, read: Channel, change: (stored: Channel) => Channel | null | undefined) {
  const id = channelId(read.person, read.name);
  const stored = draft.get("channel", id);
  const next = stored?.receipt === read.receipt ? change(stored) : undefined;
  if (next !== undefined) draft.put("channel", id, next);
  return next !== undefined;
}

/** For a channel whose person has left the registry, so that its secret is not kept. */
export const forgetChannel = rule((draft, channel: Channel) => update(draft, channel, () => null));

/** Of the brokers that have read a channel in one state, one may send its next message. */
export const leaseChannel = rule((draft, { channel, holder }: { channel: Channel; holder: string }) =>
  update(draft, channel, (stored) => {
    const { control, now } = draft;
    const { lease, told, failing } = stored;
    const isHeld =
      lease && lease.holder !== holder && deadlineToday(lease.until, control, lease.clockSteps) > now;
    const hasMoved = ROUNDS.some((round) => told[round] !== channel.told[round]);
    if (isHeld || hasMoved || failing?.tries !== channel.failing?.tries) return undefined;
    return { ...stored, lease: { holder, until: now + LEASE_MS, clockSteps: stepsSoFar(control) } };
  }),
);

export interface ChannelSend {
  channel: Channel;
  holder: string;
  /** How far it has got, unless the message failed. */
  told: Channel["told"];
  /** Absent if there was nothing to send. */
  outcome?: { fault?: string | undefined; retryAfterMs?: number | undefined } | undefined;
}

/** Ends a lease. A message that was not taken is never passed over. */
export const recordSending = rule((draft, { channel, holder, told, outcome }: ChannelSend) =>
  update(draft, channel, (stored) => {
    const lease = stored.lease?.holder === holder ? undefined : stored.lease;
    if (outcome?.fault !== undefined) {
      const tries = (stored.failing?.tries ?? 0) + 1;
      const backOffMs = Math.min(2 ** (tries - 1) * SECOND, LONGEST_PAUSE_MS);
      const pauseMs = Math.max(backOffMs, outcome.retryAfterMs ?? 0);
      return { ...stored, lease, failing: { cause: outcome.fault, tries, at: draft.now, pauseMs } };
    }
    const furthest = { ...told };
    for (const round of ROUNDS) furthest[round] = Math.max(told[round], stored.told[round]);
    return {
      ...stored,
      lease,
      told: furthest,
      ...(outcome && { lastSentAt: draft.now, failing: undefined }),
    };
  }),
);

/** A test has arrived, so what waits need not sit out its pause. */
export const recordRecovery = rule((draft, channel: Channel) =>
  update(draft, channel, (stored) => stored.failing && { ...stored, failing: undefined }),
);
