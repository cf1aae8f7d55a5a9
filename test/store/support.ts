import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { startingWith, term } from "../../src/ledger/terms.ts";
import { readTrust } from "../../src/ledger/trust.ts";
import { ChainVerifier } from "../../src/ledger/verify.ts";
import { generateKey } from "../../src/node/crypto.ts";
import { sodiumCrypto as crypto } from "../../src/node/sodium.ts";
import { openSequencer } from "../../src/store/open.ts";
import { scratch } from "../support/cli.ts";
import { hasPostgres, newDatabase } from "../support/postgres.ts";

export const KEYS = { k1: generateKey("broker", "k1"), k2: generateKey("broker", "k2") };
export const signers = { k1: crypto.signer(KEYS.k1), k2: crypto.signer(KEYS.k2) };
export const sealing = { crypto, firstKid: "k1", signerFor: (kid) => signers[kid] };

export const SQL_STORES = hasPostgres ? ["sqlite", "postgres"] : ["sqlite"];

export async function place(store) {
  if (store === "postgres") return newDatabase();
  return store === "memory" ? undefined : join(scratch(), `ledger.${store}`);
}

export async function open(location, options = {}) {
  const ledger = await openSequencer(location, { sealing, ...options });
  onTestFinished(() => ledger.close());
  return ledger;
}

export const receiptFor = (key, more = {}) => ({
  kind: "test",
  decision: "accepted",
  handoff: { idempotency_key: key },
  ...more,
});
export const owning = (...owned_paths) => ({ state: "RESERVED", to: "builder", owned_paths });
export const OWNED = startingWith(term("owns"));

/** Rules. */
export const decide = (_state, decision) => ({ changes: [], receipts: [], answer: undefined, ...decision });
export const put = (_state, [key, value]) => decide(_state, { changes: [{ kind: "claim", key, value }] });
export const time = (state, _command, now) => ({ ...put(state, ["time", {}]), answer: now });
export function count(state, key = "counter") {
  const epoch = (state.get("claim", key)?.epoch ?? 0) + 1;
  return { changes: [{ kind: "claim", key, value: { epoch } }], receipts: [receiptFor(key)], answer: epoch };
}

export const times = (length, act) => Promise.all(Array.from({ length }, (_, index) => act(index)));
export const upTo = (length) => Array.from({ length }, (_, index) => index + 1);
export const failing = (promise, code) => expect(promise).rejects.toMatchObject({ code });

export async function verify(ledger) {
  const trust = readTrust({ broker: "broker", kid: "k1", public_key: signers.k1.publicKey });
  const verifier = new ChainVerifier(trust, crypto);
  for (const { line } of await ledger.receipts({ limit: 1e6 })) verifier.add(line);
  return verifier.finish();
}

export async function expectChain(ledger, length) {
  expect(await verify(ledger)).toMatchObject({
    problem: null,
    head: { ...(await ledger.head()), seq: length },
  });
}

/** A process with the built store, in which `openSequencer`, `sealing`, `count` and `location` are defined. */
export function start(location, script, shell = "") {
  const built = (path) => JSON.stringify(new URL(`../../dist/${path}`, import.meta.url).href);
  const source = `
    import { openSequencer } from ${built("store/open.js")};
    import { builtinCrypto as crypto } from ${built("node/crypto.js")};
    const signer = crypto.signer(${JSON.stringify(KEYS.k1)});
    const sealing = { crypto, firstKid: "k1", signerFor: () => signer };
    const location = ${JSON.stringify(location)};
    const receiptFor = ${receiptFor};
    ${count}
    ${script}`;
  const command = [
    "-c",
    `${shell}\nexec "$@"`,
    "bash",
    process.execPath,
    "--input-type=module",
    "-e",
    source,
  ];
  const child = spawn("bash", command, { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  let output = "";
  child.stdout.on("data", (chunk) => {
    output += chunk;
  });
  const spoke = once(child.stdout, "data");
  const ended = once(child, "close").then(([code]) => ({ code, lines: output.split("\n").slice(0, -1) }));
  return { child, spoke, ended };
}
