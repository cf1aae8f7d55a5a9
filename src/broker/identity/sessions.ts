import type { ConsoleInput, ConsoleOutput } from "../../api/console.ts";
import type { Answer } from "../../api/views.ts";
import { checkProof } from "../../decide/admin/proof.ts";
import { endSessions, issueLink, liveFor, SESSION_LIFETIME_MS } from "../../decide/admin/sessions.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import type { ConsoleToken } from "../../decide/core/records.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { formatTime } from "../../protocol/time.ts";
import { factsOf } from "../commit/facts.ts";
import { type Broker, type Request, refuseFor } from "../context.ts";
import { pagesIn } from "../queries/paging.ts";
import type { Membership } from "./membership.ts";

/** A console token, with the digest of the secret under which the ledger keeps it. */
export interface HeldConsoleToken extends ConsoleToken {
  id: string;
}

/** A session that a passkey opened ends with that passkey. */
const hasItsPasskey = ({ registry }: Membership, { name, passkey }: ConsoleToken) =>
  !passkey || registry.agents.get(name)?.passkeys.some(({ publicKey }) => publicKey === passkey.publicKey);

export async function findConsoleToken(
  { ledger, crypto, membership }: Broker,
  use: ConsoleToken["use"],
  secret: string,
): Promise<HeldConsoleToken | undefined> {
  const id = crypto.sha256(secret);
  const token = liveFor(await ledger.get("pass", id), use, ledger.now());
  if (!token) return undefined;
  // The second look is for a passkey that was enrolled at another broker a moment ago.
  const stands =
    hasItsPasskey(await membership.current(), token) || hasItsPasskey(await membership.refresh(), token);
  return stands ? { ...token, id } : undefined;
}

/** The caller's sessions that still hold, newest first. */
async function sessionsOf({ broker: { ledger }, caller, membership }: Request): Promise<HeldConsoleToken[]> {
  const found: HeldConsoleToken[] = [];
  for await (const page of pagesIn(ledger, [INDEX.passes], 500)) {
    const ids = page.map(({ key }) => key);
    const tokens = await ledger.getMany("pass", ids);
    for (const [at, id] of ids.entries()) {
      const session = liveFor(tokens[at], "session", ledger.now());
      const isCallers = session && membership.nameByToken.get(session.tokenSha256) === caller.name;
      if (isCallers && hasItsPasskey(membership, session)) found.push({ ...session, id });
    }
  }
  return found.reverse();
}

const shortId = ({ id }: HeldConsoleToken) => id.slice(0, 12);

export async function listSessions(
  request: Request,
  current: HeldConsoleToken | undefined,
): Promise<ConsoleOutput<"sessions">> {
  const sessions = (await sessionsOf(request)).map((session) => ({
    id: shortId(session),
    device: session.device ?? "A browser",
    origin: session.origin,
    passkey: session.passkey?.kid,
    started_at: formatTime(session.expiresAt - SESSION_LIFETIME_MS),
    expires_at: formatTime(session.expiresAt),
    is_current: session.id === current?.id,
  }));
  return { sessions };
}

export async function endSession(request: Request, { id }: ConsoleInput<"endSession">): Promise<Answer> {
  const sessionIds = (await sessionsOf(request))
    .filter((session) => id === "all" || shortId(session) === id)
    .map((session) => session.id);
  if (id !== "all" && sessionIds.length === 0)
    throw new WaybillError("not_found", `you have no session ${id}; waybill console --sessions lists them`);
  return request.broker.ledger.submit(endSessions, { sessionIds });
}

/** A token is enough to look. To enrol a passkey, a key that the registry already holds must sign the link. */
export function link(
  request: Request,
  { proof, ...input }: ConsoleInput<"link">,
  tokenSha256: string,
): Promise<Answer> {
  const { broker, caller, membership } = request;
  const signer = proof && checkProof(factsOf(broker, membership), caller, { request: "link", input, proof });
  if (signer && "fault" in signer) return refuseFor(request, "console", undefined, [signer.fault]);
  return broker.ledger.submit(issueLink, {
    caller,
    tokenSha256,
    origin: input.origin,
    codeSha256: input.code_sha256,
    signedWith: signer && { ...signer, may: input.passkey_may },
  });
}
