import { randomUUID } from "node:crypto";
import type { Readable } from "node:stream";
import { type Proof, statementText, WITH_DETAIL } from "../api/endpoint.ts";
import { ENDPOINTS, type EndpointName, type InputOf, type OutputOf } from "../api/endpoints.ts";
import { builtinCrypto, type PrivateKey } from "../node/crypto.ts";
import type { Identity } from "../node/identity.ts";
import { isSealed, type StoredKey } from "../node/key-file.ts";
import { canonical } from "../protocol/canonical.ts";
import type { Signer } from "../protocol/crypto.ts";
import { WaybillError } from "../protocol/errors.ts";
import { keySchema } from "../protocol/scalars.ts";
import { parseWith } from "../protocol/schema.ts";
import { isUnauthorized, RenewingTransport } from "./renewing-transport.ts";
import type { Transport } from "./transport.ts";

const FORGE_READS: EndpointName[] = [
  "issues",
  "issue",
  "pullRequests",
  "pullRequest",
  "pullRequestDiff",
  "checks",
];

/** These give the same result when repeated as they are. Every other write is sent with an idempotency key. */
const REPEATABLE: EndpointName[] = [
  ...FORGE_READS,
  "prepare",
  "send",
  "claim",
  "claimNext",
  "wait",
  "review",
  "approve",
  "propose",
];

/** These are POSTs that change nothing which their caller asked for. */
const READINGS: EndpointName[] = [...FORGE_READS, "prepare", "wait", "review"];

type SignedName = { [N in EndpointName]: InputOf<N> extends { proof: Proof } ? N : never }[EndpointName];

export interface CallOptions {
  signal?: AbortSignal | undefined;
  /** Asks that the answer to a POST about one key carry `detail`, which saves a `show` after it. */
  withDetail?: boolean | undefined;
}

export function queryOf(members: object): string {
  const pairs = Object.entries(members).flatMap(([name, value]) =>
    [value ?? []].flat().map((item): [string, string] => [name, String(item)]),
  );
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}

/** One call of the API. A refusal is returned, with its reasons; a call that could not run throws `WaybillError`. */
export async function call<N extends EndpointName>(
  transport: Transport,
  name: N,
  input: InputOf<N>,
  { signal, withDetail }: CallOptions = {},
): Promise<OutputOf<N>> {
  const { method, path: template } = ENDPOINTS[name];
  const members: Record<string, unknown> = { ...(input as object) };
  const path = template.replace(/:(\w+)/g, (_, member: string) => {
    const value = parseWith(
      keySchema,
      members[member],
      (fault) => new WaybillError("request_malformed", `${member}: ${fault}`),
    );
    members[member] = undefined;
    return encodeURIComponent(value);
  });
  if (method === "GET")
    return (await transport.json({ method, path: path + queryOf(members), signal })) as OutputOf<N>;
  const headers = {
    "content-type": "application/json",
    ...(!REPEATABLE.includes(name) && { "idempotency-key": randomUUID() }),
    ...(withDetail && { prefer: WITH_DETAIL }),
  };
  return (await transport.json({
    method,
    path,
    headers,
    writes: !READINGS.includes(name),
    body: canonical(members),
    signal,
  })) as OutputOf<N>;
}

export interface ClientOptions {
  /** Overrides the address in the identity. */
  url?: string | undefined;
  /** Opens a sealed key, the first time that something must be signed. */
  unlock?: ((key: StoredKey) => Promise<PrivateKey>) | undefined;
  /** Hears of the new token when a restore has voided the old one. Unless it is saved, each new client renews again. */
  onRenewed?: ((token: string) => void) | undefined;
}

/** Somebody who has only a token has no key, and signs nothing. */
export type ClientIdentity = Omit<Identity, "key"> & Partial<Pick<Identity, "key">>;

/** A broker, as one identity sees it. */
export class Client {
  identity: ClientIdentity;
  readonly transport: Transport;
  readonly #unlock: ClientOptions["unlock"];
  readonly #onRenewed: ClientOptions["onRenewed"];
  #signer: Signer | undefined;

  constructor(identity: ClientIdentity, { url, unlock, onRenewed }: ClientOptions = {}) {
    this.identity = identity;
    this.transport = new RenewingTransport(url ?? identity.url, identity.token, (refused) =>
      this.#renew(refused),
    );
    this.#unlock = unlock;
    this.#onRenewed = onRenewed;
  }

  get url(): string {
    return this.transport.url;
  }

  call<N extends EndpointName>(name: N, input: InputOf<N>, options?: CallOptions): Promise<OutputOf<N>> {
    return call(this.transport, name, input, options);
  }

  /** A change of rights, signed for the registry version that it was worked out from: by default, today's. */
  async callSigned<N extends SignedName>(
    name: N,
    input: Omit<InputOf<N>, "proof">,
    registryVersion?: number,
  ): Promise<OutputOf<N>> {
    const signer = await this.signer();
    const registry_version = registryVersion ?? (await this.call("whoami", {})).registry_version;
    const sig = signer.sign(statementText(this.identity.broker, name, input, registry_version));
    return this.call(name, { ...input, proof: { kid: signer.kid, registry_version, sig } } as InputOf<N>);
  }

  async signer(): Promise<Signer> {
    if (this.#signer) return this.#signer;
    const { key } = this.identity;
    if (!key)
      throw new WaybillError("identity_required", "this needs an identity's key, and there is only a token");
    const open = isSealed(key) ? await this.#unlock?.(key) : key;
    if (!open)
      throw new WaybillError(
        "passphrase_required",
        `key ${key.kid} is sealed, and the client was given no way to unlock it`,
      );
    this.#signer = builtinCrypto.signer(open);
    return this.#signer;
  }

  /** Gets back in with the key, if it was a restore that voided the token. */
  async #renew(refused: Transport): Promise<string | undefined> {
    const { name, broker, token: old, key, successions } = this.identity;
    if (!key) return undefined;
    const open = await call(refused, "renewal", { name }).catch((error) =>
      isUnauthorized(error) ? undefined : Promise.reject(error),
    );
    if (!open) return undefined;
    const signer = await this.signer();
    const { sha256 } = builtinCrypto;
    const sign = (request: string, input: object) => signer.sign(statementText(broker, request, input, 0));
    // Ed25519 signs the same text the same way, so every copy of the identity arrives at one token.
    const token = `wb_${sha256(sign("token", { restore: open.restore, old }))}`;
    const input = { name, restore: open.restore, token_sha256: sha256(token), successions };
    const proof = {
      kid: signer.kid,
      registry_version: 0,
      sig: sign("renew", { ...input, replaces: sha256(old) }),
    };
    const answer = await call(refused, "renew", { ...input, proof });
    const fault = answer.decision === "REJECT" ? answer.reasons[0] : undefined;
    if (fault) throw new WaybillError(fault.code, fault.message);
    this.identity = { ...this.identity, token };
    this.#onRenewed?.(token);
    return token;
  }

  /** The chain as NDJSON, or one operation's part of it. With `extract`, that part can be verified by itself. */
  receipts(
    query: { key?: string | undefined; after?: number | undefined; extract?: true | undefined } = {},
  ): Promise<Readable> {
    return this.transport.stream({ method: "GET", path: `/v1/receipts${queryOf(query)}` });
  }
}
