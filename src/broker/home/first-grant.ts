import { randomBytes } from "node:crypto";
import type { GrantTerms } from "../../api/effects.ts";
import { signGrant } from "../../api/grant-terms.ts";
import type { Answer } from "../../api/views.ts";
import { builtinCrypto, type PrivateKey } from "../../node/crypto.ts";
import type { Identity } from "../../node/identity.ts";
import { handle } from "../handlers.ts";
import { openBroker } from "../open.ts";
import type { Home } from "./home.ts";

/** Records a person's grant in a home whose broker is not serving yet. `key` is theirs, unsealed. */
export async function grantInHome(
  home: Home,
  person: Identity,
  key: PrivateKey,
  terms: Omit<GrantTerms, "id" | "approver" | "kid" | "base">,
): Promise<Answer> {
  const broker = await openBroker(home, { log: { info() {}, error() {} } });
  try {
    const base = (await broker.remotes(terms.remote)?.git.probe())?.defaultBranch ?? undefined;
    const grant = signGrant(
      person.broker,
      { ...terms, base, id: `g-${randomBytes(6).toString("hex")}` },
      builtinCrypto.signer(key),
    );
    return await handle(broker, "grant", { tokenSha256: builtinCrypto.sha256(person.token) }, { grant });
  } finally {
    await broker.close();
  }
}
