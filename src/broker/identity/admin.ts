import type { Role } from "../../api/admin.ts";
import type { Proof } from "../../api/endpoint.ts";
import type { EndpointName, InputOf, OutputOf } from "../../api/endpoints.ts";
import { withKeyReplaced, withMember } from "../../api/registry-edits.ts";
import type { Answer } from "../../api/views.ts";
import {
  endPause,
  holdId,
  hold as holdRule,
  pause,
  resume as resumeRule,
  rotateBrokerKey as rotateRule,
} from "../../decide/admin/hold.ts";
import { checkProof } from "../../decide/admin/proof.ts";
import {
  changeRegistry,
  invite as inviteRule,
  isOpen,
  join as joinRule,
} from "../../decide/admin/registry.ts";
import type { Caller } from "../../decide/core/draft.ts";
import { CONTROL, type Invitation } from "../../decide/core/records.ts";
import { notPermitted } from "../../decide/core/rights.ts";
import { BASE64URL_32_BYTES } from "../../protocol/crypto.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { parseJson } from "../../protocol/json.ts";
import { reason } from "../../protocol/reasons.ts";
import { assertNewPatternsSound } from "../../protocol/registry.ts";
import { SECOND } from "../../protocol/time.ts";
import { signHead } from "../background/checkpoints.ts";
import { factsOf } from "../commit/facts.ts";
import { type Broker, type Request, refuseFor, withFreshChecks } from "../context.ts";
import { kidAfter } from "./chain-keys.ts";
import { nextRegistry } from "./membership.ts";

const roleOf = ({ isHuman, isOperator }: Caller): Role =>
  isOperator ? "operator" : isHuman ? "human" : "agent";

export function assertSeesAll({ caller }: Request, what: string): void {
  if (!caller.isHuman && !caller.isOperator)
    throw new WaybillError("not_permitted", `only people may read ${what}`);
}

/** Runs a change of rights if the caller has signed the request, and unless it is their own affair, is an operator. */
async function signed(
  request: Request,
  name: EndpointName,
  { proof, ...input }: { proof: Proof },
  change: () => Promise<Answer>,
): Promise<Answer> {
  const { broker, caller, membership } = request;
  const earlier =
    caller.requestId === undefined ? undefined : await broker.ledger.get("request", caller.requestId);
  if (earlier) return earlier;
  if (name !== "rotate" && !caller.isOperator)
    return refuseFor(request, "registry", undefined, [notPermitted("an operator", "do this")]);
  const signer = checkProof(factsOf(broker, membership), caller, { request: name, input, proof });
  if ("fault" in signer) return refuseFor(request, "registry", undefined, [signer.fault]);
  const answer = await change();
  // Whoever is told that a right has ended can rely on it, even if the home is put back the next moment.
  if (answer.decision === "RECORDED") await broker.checkpoint();
  return answer;
}

export async function whoami({ broker, caller, membership }: Request): Promise<OutputOf<"whoami">> {
  // A step back of the clock changes the hold's id, and a resume must sign the present one.
  const { hold, pauses } = await broker.membership.refresh();
  return {
    name: caller.name,
    role: roleOf(caller),
    broker: broker.home.settings.broker,
    registry_version: membership.version,
    hold: hold && holdId(hold),
    pauses: caller.isOperator
      ? pauses?.map((each) => ({ agent: each.agent ?? "", id: holdId(each) }))
      : undefined,
    restored_at: membership.restoredAt,
    public_url: broker.home.settings.public_url,
  };
}

export async function registry(request: Request): Promise<OutputOf<"registry">> {
  assertSeesAll(request, "the registry");
  return { version: request.membership.version, registry: request.membership.text };
}

/** A registry that cannot be used is a refusal like any other, and changes nothing. */
async function install(
  request: Request,
  decision: string,
  proof: Proof,
  build: () => ReturnType<typeof nextRegistry>,
): Promise<Answer> {
  let change: ReturnType<typeof nextRegistry>;
  try {
    change = build();
  } catch (error) {
    return refuseFor(request, "registry", undefined, [reason("registry_malformed", messageOf(error))]);
  }
  if (
    change.next.text === request.membership.text &&
    JSON.stringify(change.next.tokens) === JSON.stringify(request.membership.tokens)
  ) {
    return { decision: "UNCHANGED" };
  }
  const details = { ...change.details, signed_with: proof.kid };
  return request.broker.ledger.submit(changeRegistry, {
    ...change,
    details,
    caller: request.caller,
    decision,
  });
}

export function applyRegistry(request: Request, input: InputOf<"applyRegistry">): Promise<Answer> {
  const build = () => {
    const document = parseJson(input.registry);
    const change = nextRegistry(document, request.membership.tokens, input.tokens ?? []);
    assertNewPatternsSound(document, request.membership.document);
    return change;
  };
  return signed(request, "applyRegistry", input, () => install(request, "applied", input.proof, build));
}

function assertUsable(key: { public_key: string } | undefined): void {
  if (key && !BASE64URL_32_BYTES.test(key.public_key)) {
    throw new WaybillError("request_malformed", "key.public_key: expected 32 bytes as unpadded base64url");
  }
}

export function rotate(request: Request, input: InputOf<"rotate">): Promise<Answer> {
  const { membership, caller } = request;
  const { key, token_sha256, proof } = input;
  assertUsable(key);
  const build = () => {
    const document = key
      ? withKeyReplaced(membership.document, caller.name, proof.kid, key)
      : membership.document;
    return nextRegistry(
      document,
      membership.tokens,
      token_sha256 === undefined ? [] : [[caller.name, token_sha256]],
    );
  };
  return signed(request, "rotate", input, () => install(request, "rotated", proof, build));
}

export function invite(request: Request, input: InputOf<"invite">): Promise<Answer> {
  const { broker, caller, membership } = request;
  const { name, role, may_send: maySend, code_sha256: codeSha256 } = input;
  return signed(request, "invite", input, () =>
    membership.registry.agents.has(name)
      ? refuseFor(request, "registry", undefined, [
          reason("invitation_invalid", `${name} is in the registry already`),
        ])
      : broker.ledger.submit(inviteRule, {
          caller,
          name,
          role,
          maySend,
          codeSha256,
          lifetimeMs: input.lifetime_seconds * SECOND,
        }),
  );
}

/** The invitation with this code, while it stands: unused, in time, and made by somebody who is still an operator. */
export async function findInvitation(broker: Broker, codeSha256: string): Promise<Invitation | undefined> {
  const invitation = await broker.ledger.get("invitation", codeSha256);
  if (!invitation || !isOpen(invitation, await broker.ledger.get("control", CONTROL), broker.ledger.now()))
    return undefined;
  return (await broker.membership.current()).registry.agents.get(invitation.by)?.isOperator
    ? invitation
    : undefined;
}

export function join(
  broker: Broker,
  codeSha256: string,
  invitation: Invitation,
  { key, token_sha256 }: InputOf<"join">,
): Promise<Answer> {
  assertUsable(key);
  return withFreshChecks(broker, ({ document, tokens, version }) => {
    const change = nextRegistry(withMember(document, { ...invitation, key }), tokens, [
      [invitation.name, token_sha256],
    ]);
    return broker.ledger.submit(joinRule, { ...change, codeSha256, registryVersion: version });
  });
}

const isAgent = ({ membership }: Request, name: string) =>
  membership.registry.agents.get(name)?.isHuman === false;

export function hold(request: Request, { agent }: InputOf<"hold">): Promise<Answer> {
  const { broker, caller } = request;
  return agent === undefined
    ? broker.ledger.submit(holdRule, { caller })
    : broker.ledger.submit(pause, { caller, agent, isAgent: isAgent(request, agent) });
}

/** Ends a hold or a pause, for a request whose signature has been checked. */
export function lift(
  request: Request,
  input: Omit<InputOf<"resume">, "proof">,
  signedWith: string,
): Promise<Answer> {
  const { broker, caller } = request;
  const { agent } = input;
  const resumption = { caller, signedWith, registryConfirmed: input.registry_confirmed, ends: input.hold };
  return agent === undefined
    ? broker.ledger.submit(resumeRule, resumption)
    : broker.ledger.submit(endPause, { ...resumption, agent, isAgent: isAgent(request, agent) });
}

export function resume(request: Request, input: InputOf<"resume">): Promise<Answer> {
  return signed(request, "resume", input, () => lift(request, input, input.proof.kid));
}

export function rotateBrokerKey(request: Request, input: InputOf<"rotateBrokerKey">): Promise<Answer> {
  const { broker, caller } = request;
  const handOver = async () => {
    const { kid: retiring } = await signHead(broker);
    if (input.retiring !== retiring) {
      const cause = "the broker's key was replaced after the request was signed";
      return refuseFor(request, "broker_key", undefined, [reason("proof_invalid", cause)]);
    }
    const { kid, publicKey } = broker.keyring.create(kidAfter(retiring));
    const answer = await broker.ledger.submit(rotateRule, {
      caller,
      retiring,
      key: { kid, public_key: publicKey },
    });
    if ((await signHead(broker)).kid === kid) broker.keyring.destroy(retiring);
    return answer;
  };
  return signed(request, "rotateBrokerKey", input, () => broker.turns.take("\0broker key", handOver));
}

export function checkpoint(request: Request): Promise<OutputOf<"checkpoint">> {
  assertSeesAll(request, "the chain's head");
  return signHead(request.broker);
}
