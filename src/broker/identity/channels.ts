import { type Notification, testNotification } from "../../api/alert-text.ts";
import { consoleUrl } from "../../api/console-url.ts";
import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import type { Answer } from "../../api/views.ts";
import { type Delivery, deliver } from "../../connectors/notify/deliver.ts";
import { desktopFault } from "../../connectors/notify/desktop.ts";
import {
  addChannel as addRule,
  recordRecovery,
  removeChannel as removeRule,
} from "../../decide/admin/channels.ts";
import { checkProof } from "../../decide/admin/proof.ts";
import { type Channel, channelId } from "../../decide/core/channel.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import type { TermRange } from "../../ledger/terms.ts";
import { isLoopback } from "../../node/loopback.ts";
import { canonical } from "../../protocol/canonical.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { reason } from "../../protocol/reasons.ts";
import { formatTime } from "../../protocol/time.ts";
import { factsOf } from "../commit/facts.ts";
import { type Broker, type Request, refuseFor } from "../context.ts";
import { pagesIn } from "../queries/paging.ts";
import type { Membership } from "./membership.ts";

const enrolmentOf = ({ enrolled }: Membership, person: string) =>
  enrolled.find(([name]) => name === person)?.[1];

export function belongsToSomebody({ person, enrolled }: Channel, membership: Membership): boolean {
  const owner = membership.registry.agents.get(person);
  return Boolean(owner?.isHuman || owner?.isOperator) && enrolmentOf(membership, person) === enrolled;
}

export async function channelsIn({ ledger }: Broker, range: TermRange): Promise<Channel[]> {
  const found: (Channel | undefined)[] = [];
  for await (const page of pagesIn(ledger, [range], 500))
    found.push(
      ...(await ledger.getMany(
        "channel",
        page.map(({ key }) => key),
      )),
    );
  return found.filter((channel) => channel !== undefined);
}

/** A broker that `waybill run` started may have moved to another port since the channel was added. */
function boardFor({ home, url }: Broker, { brokerUrl }: Channel): string {
  const isLocal = (address: string) => isLoopback(new URL(address).hostname);
  const { origin, pathname } = new URL(url && isLocal(url) && isLocal(brokerUrl) ? url : brokerUrl);
  return consoleUrl(
    origin + pathname.replace(/\/+$/, "").replaceAll(/[&|]/g, encodeURIComponent),
    home.settings.public_url,
  ).href;
}

export function sendThrough(
  broker: Broker,
  channel: Channel,
  write: (board: string) => Notification,
): Promise<Delivery> {
  const board = boardFor(broker, channel);
  return deliver(channel.destination, write(board), { home: broker.home.dir, person: channel.person, board });
}

export async function channels({ broker, caller, membership }: Request): Promise<OutputOf<"channels">> {
  const theirs = await channelsIn(broker, INDEX.channelsOf(caller.name));
  return {
    channels: theirs
      .filter((channel) => belongsToSomebody(channel, membership))
      .map(({ name, destination, lastSentAt, failing }) => ({
        name,
        type: destination.type,
        host: destination.type === "desktop" ? undefined : hostOf(destination),
        last_sent: lastSentAt === undefined ? undefined : formatTime(lastSentAt),
        fault: (destination.type === "desktop" && desktopFault(broker.home.dir)) || failing?.cause,
      })),
  };
}

/** Some services give each webhook a host of its own, whose name is then the secret. */
const hostOf = ({ type, url }: { type: string; url: string }) =>
  type === "webhook" ? undefined : new URL(url).host;

export function addChannel(request: Request, { proof, ...input }: InputOf<"addChannel">): Promise<Answer> {
  const { broker, caller, membership } = request;
  const { name, destination, broker_url: brokerUrl } = input;
  const signer = checkProof(factsOf(broker, membership), caller, { request: "addChannel", input, proof });
  if ("fault" in signer) return refuseFor(request, "channel", undefined, [signer.fault]);
  const fault = destination.type === "desktop" && desktopFault(broker.home.dir);
  if (fault) return refuseFor(request, "channel", undefined, [reason("desktop_missing", fault)]);
  // Known by what was signed, so that a replay cannot bring back a channel that was removed.
  const requestId = broker.crypto.sha256(canonical([caller.name, "addChannel", input]));
  const enrolled = enrolmentOf(membership, caller.name);
  return broker.ledger.submit(addRule, {
    caller: { ...caller, requestId },
    name,
    destination,
    brokerUrl,
    enrolled,
  });
}

export async function testChannel(
  { broker, caller, membership }: Request,
  { name }: InputOf<"testChannel">,
): Promise<OutputOf<"testChannel">> {
  const channel = await broker.ledger.get("channel", channelId(caller.name, name));
  if (!channel || !belongsToSomebody(channel, membership))
    throw new WaybillError("not_found", `you have no channel called ${name}; see waybill notify list`);
  const { fault } = await sendThrough(broker, channel, testNotification);
  if (fault === undefined) await broker.ledger.submit(recordRecovery, channel);
  return { name, sent: fault === undefined, fault };
}

export function removeChannel(
  { broker, caller }: Request,
  { name }: InputOf<"removeChannel">,
): Promise<Answer> {
  return broker.ledger.submit(removeRule, { caller, name });
}
