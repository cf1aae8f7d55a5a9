import { EMPTY_HEAD, seal } from "../../src/ledger/chain.ts";
import { signCheckpoint } from "../../src/ledger/checkpoint.ts";
import { readTrust } from "../../src/ledger/trust.ts";
import { builtinCrypto as crypto } from "../../src/node/crypto.ts";
import { canonical } from "../../src/protocol/canonical.ts";
import { parseJson } from "../../src/protocol/json.ts";

const NOW = Date.UTC(2027, 0, 1);

export function signerOf(kid, { seed = kid, agent = "broker" } = {}) {
  const private_key = Buffer.from(crypto.sha256(seed), "hex").toString("base64url");
  return crypto.signer({ agent, kid, alg: "Ed25519", private_key });
}

export const first = signerOf("broker-1");
export const second = signerOf("broker-2");

export const publicOf = (signer) => ({ kid: signer.kid, public_key: signer.publicKey });
export const keyFileOf = (signer) => ({ broker: signer.agent, alg: "Ed25519", ...publicOf(signer) });
export const trust = readTrust(keyFileOf(first));

export function headOf(lines) {
  const last = lines.at(-1);
  return last ? { seq: JSON.parse(last).seq, digest: crypto.sha256(last) } : EMPTY_HEAD;
}

/** The lines and `count` more honest receipts. */
export function extend(lines, count, signer = first, members = {}) {
  const longer = [...lines];
  for (let made = 0; made < count; made++) {
    const body = { kind: "effect", decision: "denied", paths: ["src/é.ts"], ...members };
    longer.push(seal(body, headOf(longer), NOW, signer, crypto).line);
  }
  return longer;
}

export const handOver = (lines, from, to) => extend(lines, 1, from, { next_key: publicOf(to) });
export const checkpointOf = (lines, signer = first) => signCheckpoint(headOf(lines), NOW, signer);

export function edit(lines, seq, members = { decision: "executed" }) {
  return lines.with(seq - 1, canonical({ ...parseJson(lines[seq - 1]), ...members }));
}

/** Mends every seq and prev, as anyone can without a key. */
export function relink(lines) {
  const mended = [];
  for (const line of lines) {
    const head = headOf(mended);
    mended.push(canonical({ ...parseJson(line), seq: head.seq + 1, prev: head.digest }));
  }
  return mended;
}
