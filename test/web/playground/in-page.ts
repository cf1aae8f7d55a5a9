// Bundled, and run in the browser by conformance.test.ts.
import { importClaims } from "../../../src/decide/admin/import-claims.ts";
import { Ledger } from "../../../src/embedded/ledger.ts";
import { canonical } from "../../../src/protocol/canonical.ts";
import { parseJson } from "../../../src/protocol/json.ts";
import { memoryStore } from "../../../src/store/memory.ts";
import { sequence } from "../../../src/store/sequencer.ts";
import { browserCrypto } from "../../../web/playground/engine/crypto.ts";
import { check } from "../../../web/playground/engine/desk.ts";

export const canonicalOf = (text) => canonical(parseJson(text));

/** A packet is checked as the page checks it. The page has no form for the other entries, which the library runs. */
export async function verdictOn({ text, files, now }) {
  const { entry, packet, registry, ledger: claims, verify_evidence } = parseJson(text);
  const sequencer = await sequence(memoryStore(), { clock: () => now });
  await sequencer.submit(importClaims, { claims: Object.entries(claims ?? {}), sha256: "" });
  if (entry === "validate") {
    const papers = {
      packet: canonical(packet),
      registry: registry ? canonical(registry) : undefined,
      files,
      verifyEvidence: verify_evidence,
    };
    return (await check(sequencer, papers, { claim: true })).verdict;
  }
  const ledger = new Ledger(sequencer, { crypto: browserCrypto, clock: () => now });
  const terms = { claimToken: packet.claim_token, action: packet.action };
  return ledger[entry === "fenced_effect" ? "fenced" : entry](packet.packet, terms, () => {});
}
