import { BARRIER } from "../../api/vocabulary.ts";
import type { RegistryChange } from "../../decide/admin/registry.ts";
import type { Caller } from "../../decide/core/draft.ts";
import { CONTROL, type Enrolments, type Hold, type RegistryVersion } from "../../decide/core/records.ts";
import { restoreMark } from "../../decide/core/rights.ts";
import { canonical } from "../../protocol/canonical.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { parseJson } from "../../protocol/json.ts";
import { parseRegistry, type Registry } from "../../protocol/registry.ts";
import { nameSchema } from "../../protocol/scalars.ts";
import type { JsonObject } from "../../protocol/values.ts";
import type { LedgerReader } from "../../store/types.ts";

/** No registry can opt out of these at a broker. */
const FLOOR = { require_signatures: true, require_signed_approvals: true };

/** One version of who is who. */
export interface Membership extends RegistryVersion, Enrolments {
  version: number;
  document: JsonObject;
  registry: Registry;
  nameByToken: ReadonlyMap<string, string>;
  hold: Hold | undefined;
  pauses: Hold[] | undefined;
  /** Present once the ledger has been restored. */
  restoredAt: string | undefined;
}

/** The membership in force. It may lag another broker's change; the rules catch that, and `refresh` ends it. */
export class MembershipCache {
  readonly #ledger: LedgerReader;
  #loading: Promise<Membership> | undefined;
  #latest: Membership | undefined;

  constructor(ledger: LedgerReader) {
    this.#ledger = ledger;
    ledger.onCommit((keys) => {
      if (!keys || keys.has(CONTROL)) this.#loading = undefined;
    });
  }

  current(): Promise<Membership> {
    return this.#loading ?? this.refresh();
  }

  refresh(): Promise<Membership> {
    const loading = this.#load();
    this.#loading = loading;
    loading.catch(() => {
      if (this.#loading === loading) this.#loading = undefined;
    });
    return loading;
  }

  async #load(): Promise<Membership> {
    const control = await this.#ledger.get("control", CONTROL);
    const { registryVersion: version = 0, hold, pauses } = control ?? {};
    const restoredAt = restoreMark(control);
    if (this.#latest?.version === version) return { ...this.#latest, hold, pauses, restoredAt };
    const stored = await this.#ledger.get("registry", String(version));
    if (!stored)
      throw new WaybillError("ledger_corrupt", "the ledger holds no registry, so it is not a broker's");
    const document = parseJson(stored.text) as JsonObject;
    const nameByToken = new Map(stored.tokens.map(([name, digest]) => [digest, name]));
    this.#latest = {
      ...stored,
      version,
      document,
      registry: parseRegistry(document, FLOOR),
      nameByToken,
      hold,
      pauses,
      restoredAt,
    };
    return this.#latest;
  }
}

export function callerWith(membership: Membership, tokenSha256: string): Caller | undefined {
  const name = membership.nameByToken.get(tokenSha256);
  const agent = name === undefined ? undefined : membership.registry.agents.get(name);
  if (name === undefined || !agent) return undefined;
  return { name, isHuman: agent.isHuman, isOperator: agent.isOperator, registryVersion: membership.version };
}

type TokenOwners = RegistryVersion["tokens"];

/** Validates a registry for a broker, and gives it the tokens of those who stay. Throws `registry_malformed`. */
export function nextRegistry(document: unknown, tokens: TokenOwners, newTokens: TokenOwners): RegistryChange {
  const { agents } = parseRegistry(document, FLOOR);
  const malformed = (fault: string) =>
    new WaybillError("registry_malformed", `the registry is malformed: ${fault}`);
  const misnamed = [...agents.keys()].find((name) => name === BARRIER || !nameSchema.safeParse(name).success);
  if (misnamed !== undefined) throw malformed(`"${misnamed}" cannot be a name at a broker`);
  const kept = [...new Map([...tokens, ...newTokens])].filter(([name]) => agents.has(name));
  if (new Set(kept.map(([, digest]) => digest)).size < kept.length)
    throw malformed("two identities would share a token");
  const canOperate = ([name]: TokenOwners[number]) =>
    agents.get(name)?.isOperator && agents.get(name)?.keys.length;
  if (!kept.some(canOperate)) throw malformed("the change would leave no operator with a key and a token");
  return {
    next: { text: canonical(document), tokens: kept },
    details: { registry: document, new_tokens_for: newTokens.map(([name]) => name) },
  };
}
