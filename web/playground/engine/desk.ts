import { examineSource } from "../../../src/checker/check.ts";
import type { Workspace } from "../../../src/checker/context.ts";
import { type Findings, reasonsIn } from "../../../src/checker/examine.ts";
import { readPacket } from "../../../src/checker/read.ts";
import type { Verdict } from "../../../src/checker/verdict.ts";
import {
  claimRule,
  completeRule,
  type Holding,
  rehearsed,
  releaseRule,
} from "../../../src/embedded/rules.ts";
import { DEFAULT_CLAIM_LIMIT_MS } from "../../../src/ledger/holding.ts";
import { formatJson } from "../../../src/protocol/canonical.ts";
import { refusal } from "../../../src/protocol/reasons.ts";
import { signHandoff } from "../../../src/protocol/signatures.ts";
import { isText, own } from "../../../src/protocol/values.ts";
import type { Sequencer } from "../../../src/store/types.ts";
import { browserCrypto as crypto, exampleSigner, newClaimToken } from "./crypto.ts";

/** What `waybill check` is given, as text. */
export interface Papers {
  packet: string;
  registry: string | undefined;
  files: Record<string, string>;
  verifyEvidence?: boolean | undefined;
}

export interface Checked {
  verdict: Verdict;
  findings: Findings;
  /** Present if the packet could be read. */
  key?: string;
  /** Present if a claim was recorded. */
  holding?: Holding;
}

function workspaceOf(files: Papers["files"]): Workspace {
  return {
    find(path) {
      // A URL resolves `.` and `..` as a folder without links does. The root's name is one that no path can spell.
      const { pathname } = new URL(path.split("/").map(encodeURIComponent).join("/"), "https://files/;/");
      if (!pathname.startsWith("/;/")) return "escapes";
      const text = own(files, decodeURIComponent(pathname.slice(3)));
      return typeof text === "string" ? { sha256: crypto.sha256(text) } : "missing";
    },
  };
}

/** Runs the seven checks against this ledger. With `claim`, an ACCEPT holds the packet's key. */
export async function check(ledger: Sequencer, papers: Papers, { claim = false } = {}): Promise<Checked> {
  const { packet, registry, files, verifyEvidence } = papers;
  const context = { crypto, now: ledger.now(), registry, workspace: workspaceOf(files), verifyEvidence };
  const examination = examineSource(packet, context);
  if ("fault" in examination) {
    const reasons = [examination.fault];
    const isOfRegistry = examination.fault.code.startsWith("registry_");
    return { verdict: refusal(reasons), findings: isOfRegistry ? {} : { structure: reasons } };
  }
  const tokenSha256 = crypto.sha256(newClaimToken());
  const command = { examination, tokenSha256, claimLimitMs: DEFAULT_CLAIM_LIMIT_MS };
  const { verdict } = await ledger.submit(claim ? claimRule : rehearsed(claimRule), command);
  if (!examination.handoff) return { verdict, findings: examination.findings };

  // The rule runs checks 3 and 4 under the lock, and its verdict lists their reasons among the others.
  const earlier = new Set(reasonsIn(examination.findings).map(({ code }) => code));
  const duplicates =
    verdict.decision === "REJECT" ? verdict.reasons.filter(({ code }) => !earlier.has(code)) : [];
  const { idempotency_key: key, id: handoffId, trace_id: traceId } = examination.handoff;
  const checked = { verdict, findings: { ...examination.findings, duplicates }, key };
  if (!claim || verdict.decision === "REJECT") return checked;
  return {
    ...checked,
    holding: { key, handoffId, traceId, dependsOn: [], tokenSha256, tokenRequired: true },
  };
}

export const complete = (ledger: Sequencer, holding: Holding) => ledger.submit(completeRule, holding);

export const release = (ledger: Sequencer, { key }: Holding) =>
  ledger.submit(releaseRule, { key, force: true, claimLimitMs: DEFAULT_CLAIM_LIMIT_MS });

/** The packet under its sender's example key, or undefined if it names no sender. */
export function signedAgain(packet: string): string | undefined {
  const read = readPacket(packet);
  if (!("packet" in read) || !isText(read.packet.handoff.from)) return undefined;
  return `${formatJson(signHandoff(read.packet.handoff, exampleSigner(read.packet.handoff.from)))}\n`;
}
