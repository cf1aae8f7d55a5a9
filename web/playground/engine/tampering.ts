import { EMPTY_HEAD, type Head, seal } from "../../../src/ledger/chain.ts";
import { type Checkpoint, signCheckpoint } from "../../../src/ledger/checkpoint.ts";
import { readTrust } from "../../../src/ledger/trust.ts";
import { ChainVerifier, type Verification } from "../../../src/ledger/verify.ts";
import { formatJson } from "../../../src/protocol/canonical.ts";
import { browserCrypto as crypto, exampleSigner } from "./crypto.ts";
import { BROKER } from "./race.ts";

export const KEY_FILE = {
  broker: BROKER.agent,
  kid: BROKER.kid,
  alg: "Ed25519",
  public_key: BROKER.publicKey,
};

/** A receipt as it is edited. Its line breaks are no part of what was signed. */
export const spread = (line: string) => formatJson(JSON.parse(line));
const asLine = (text: string) => text.replace(/\n */g, " ");

export function checkpointOf(lines: string[]): Checkpoint {
  return signCheckpoint({ seq: lines.length, digest: crypto.sha256(lines.at(-1) ?? "") }, Date.now(), BROKER);
}

/** The edited receipts as the file that is saved, in which half a character cannot be written. */
export const fileOf = (texts: string[]) => `${texts.map(asLine).join("\n")}\n`.toWellFormed();

export function verify(file: string, checkpoint: Checkpoint | undefined): Verification {
  const verifier = new ChainVerifier(readTrust(KEY_FILE), crypto, { checkpoint });
  for (const line of file.split("\n")) verifier.add(line);
  return verifier.finish();
}

export interface Tampering {
  name: string;
  lesson: string;
  /** Takes the true lines, and gives the false ones with the place to look at. */
  apply(lines: string[]): { lines: string[]; at: number; mark?: string };
}

const placeOf = (lines: string[], decision: string) =>
  lines.findIndex((line) => JSON.parse(line).decision === decision);

function otherApprover(lines: string[]) {
  const at = placeOf(lines, "approval_accepted");
  const edited = lines.map((line, index) =>
    index === at ? line.replace('"approver":"owner"', '"approver":"builder"') : line,
  );
  return { lines: edited, at, mark: '"approver"' };
}

/** Every link from `at` on is made good again, under the broker's name but another key. */
function resealed(lines: string[], at: number): string[] {
  const forger = { ...BROKER, sign: exampleSigner("forger").sign };
  let head: Head = EMPTY_HEAD;
  return lines.map((line, index) => {
    const { sig: _replaced, ...receipt } = JSON.parse(line);
    const sealed = seal(receipt, head, Date.parse(receipt.time), index < at ? BROKER : forger, crypto);
    head = sealed;
    return sealed.line;
  });
}

export const TAMPERINGS: Tampering[] = [
  {
    name: "Untouched",
    lesson: "Pick a receipt and change any value in it, or choose one of the tricks above.",
    apply: (lines) => ({ lines, at: placeOf(lines, "executed") }),
  },
  {
    name: "Change the approver",
    lesson:
      "The approver's name was changed. The signature covers every value in a receipt, so it no longer matches.",
    apply: otherApprover,
  },
  {
    name: "Hide a refusal",
    lesson: "A receipt was removed. Receipts are numbered and linked, so the gap shows.",
    apply: (lines) => ({
      lines: lines.toSpliced(placeOf(lines, "denied"), 1),
      at: placeOf(lines, "denied"),
      mark: '"seq"',
    }),
  },
  {
    name: "Forge a new chain",
    lesson:
      "A forger changed a receipt and rebuilt every later link, but could not sign with the broker's key.",
    apply(lines) {
      const edited = otherApprover(lines);
      return { ...edited, lines: resealed(edited.lines, edited.at) };
    },
  },
  {
    name: "Cut off the end",
    lesson:
      "The last receipts were removed, and the rest is still a valid chain. Only the checkpoint shows the cut. Turn it off to see.",
    apply: (lines) => ({
      lines: lines.slice(0, placeOf(lines, "intended")),
      at: placeOf(lines, "intended") - 1,
    }),
  },
];
