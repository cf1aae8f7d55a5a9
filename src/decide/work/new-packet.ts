// What a broker demands of a packet that is sent to it, beyond the checker's seven checks.
import type { Pins, StoredFile } from "../../api/views.ts";
import { MERGED } from "../../api/vocabulary.ts";
import { isPlainlyOutside } from "../../checker/artifacts.ts";
import { evidencePath } from "../../checker/evidence.ts";
import type { Examined } from "../../checker/examine.ts";
import type { UncheckedPacket } from "../../checker/read.ts";
import { parseExpectation } from "../../lifecycle/expectation.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { type Extension, extensionSchema } from "../../protocol/extension.ts";
import { isMisspeltPath, pathPatternFault } from "../../protocol/glob-spelling.ts";
import type { Handoff } from "../../protocol/packet.ts";
import type { LifecycleLimits, Policy } from "../../protocol/policy.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { keySchema } from "../../protocol/scalars.ts";
import { parseWith } from "../../protocol/schema.ts";
import { mapInSlices, type Sliced } from "../../protocol/steps.ts";
import { parseTime } from "../../protocol/time.ts";
import { distinct, isStringList } from "../../protocol/values.ts";
import { addressOf, type BrokerFacts, type SourceFacts } from "../commit/facts.ts";
import { checkHandoff, examinePacket, type Faulty } from "../commit/plan.ts";
import type { Terms } from "../core/operation.ts";
import { barredPathFaults } from "./barred-paths.ts";

const SUMMARY_LENGTH = 120;
const MAX_LIST = 1000;

interface NewPacket {
  packet: UncheckedPacket;
  extension: Extension;
  files: StoredFile[];
  /** The terms that are stored under its key already, if any. */
  present: Terms | undefined;
  /** Given only for a packet that the broker has just signed. */
  ticketless?: Terms["ticketless"];
}

export function* checkNewPacket(
  facts: BrokerFacts & SourceFacts,
  { packet, extension, files, present, ticketless }: NewPacket,
): Sliced<{ examined: Examined; terms: Terms; addresses: Pins } | Faulty> {
  if (extension.ticketless && !ticketless)
    return { faults: [reason("malformed", "only the broker begins work with no ticket", "waybill")] };
  const sponsor = facts.grant?.signed.approver;
  const sound = yield* checkHandoff(
    facts,
    examinePacket(facts, packet, { files, sponsor, ticketless }),
    extension,
  );
  if ("faults" in sound) return sound;
  const { examined, policies, ancestors } = sound;
  const { handoff } = examined;
  const root = present ? present.root : ancestors.at(-1)?.operation.key;
  const terms = { ...termsOf(facts, examined, extension, files), sponsor, root, ticketless };
  const faults = [...sizeFaults(handoff), ...planFaults(facts, handoff, terms, policies)];
  if (faults.length > 0) return { faults };

  // A misspelt pattern that is taken over from something stored is not its sender's to correct.
  const stored = [
    present?.ownedPaths,
    facts.ancestors[0]?.terms.ownedPaths,
    facts.grant?.signed.paths,
    examined.policy.defaults.owned_paths,
  ];
  const inherited = new Set(stored.filter(isStringList).flat());
  const isMisspelt = yield* mapInSlices(terms.ownedPaths, (steps) => (pattern) => {
    steps.spend(100 + 10 * pattern.length);
    return !inherited.has(pattern) && isMisspeltPath(pattern);
  });
  const misspelt = terms.ownedPaths[isMisspelt.indexOf(true)];
  const spelling = misspelt === undefined ? undefined : pathPatternFault(misspelt);
  if (spelling) return { faults: [reason("malformed", spelling, "scope.owned_paths")] };
  const chosen = terms.branches ? terms.ownedPaths.filter((pattern) => !inherited.has(pattern)) : [];
  const barred = yield* barredPathFaults(chosen, policies);
  if (barred.length > 0) return { faults: barred };

  const addresses = (handoff.planned_actions ?? []).flatMap(({ name, tool, params }) => {
    const address = addressOf(facts, tool, params ?? {});
    return address === undefined ? [] : [[name, address]];
  });
  return { examined, terms, addresses: Object.fromEntries(addresses) };
}

export function readExtension(value: unknown): Extension | { fault: Reason } {
  try {
    return parseWith(
      extensionSchema,
      value ?? {},
      (fault) => new WaybillError("malformed", `waybill.${fault}`),
    );
  } catch (error) {
    if (error instanceof WaybillError) return { fault: reason("malformed", error.message, "waybill") };
    throw error;
  }
}

/** A handoff's own limits stand in place of its receiver's. */
export function lifecycleLimits(
  { lifecycleLimits: usual }: Policy,
  own: LifecycleLimits | undefined,
): LifecycleLimits {
  const limit = (name: keyof LifecycleLimits) => own?.[name] ?? usual[name] ?? undefined;
  return {
    ack_seconds: limit("ack_seconds"),
    evidence_seconds: limit("evidence_seconds"),
    verify_seconds: limit("verify_seconds"),
  };
}

function termsOf(
  { kinds }: BrokerFacts,
  examined: Examined,
  extension: Extension,
  files: StoredFile[],
): Terms {
  const { handoff, policy, packetSha256 } = examined;
  const mediated = (handoff.planned_actions ?? []).filter(({ tool }) => kinds.has(tool));
  const arenas = distinct(
    mediated.flatMap(({ tool, params }) => kinds.get(tool)?.arena?.(params ?? {}) ?? []),
  );
  const branches = mediated.flatMap(({ tool, params }) => {
    const pin = kinds.get(tool)?.grantPins?.branches;
    return (pin !== undefined && keySchema.safeParse(params?.[pin]).data) || [];
  });
  const cited = (handoff.acceptance.evidence ?? []).flatMap(({ ref }) =>
    typeof ref === "string" ? [evidencePath(ref)] : [],
  );
  const named = distinct([...handoff.inputs.artifact_refs.map(({ path }) => path), ...cited]);
  return {
    id: handoff.id,
    traceId: handoff.trace_id,
    packetSha256,
    summary: (handoff.purpose.split("\n", 1)[0] ?? "").slice(0, SUMMARY_LENGTH).toWellFormed(),
    // A file that the sender did not sign for is no part of the handoff.
    files: named.flatMap((wanted) => files.find(({ path }) => path === wanted) ?? []),
    effects: mediated.map(({ name, tool }) => ({
      action: name,
      type: tool,
      optional: extension.optional_actions?.includes(name) ?? false,
      automatic: kinds.get(tool)?.follows === undefined ? undefined : true,
      bearing: extension.on_request && kinds.get(tool)?.bearing,
    })),
    onRequest: extension.on_request,
    expected: extension.expect ?? (mediated.length > 0 ? "effects" : "review"),
    expiresAt: Math.ceil(parseTime(handoff.acceptance.expires_at) ?? 0),
    limits: lifecycleLimits(policy, extension.limits),
    dependsOn: distinct(handoff.depends_on ?? []),
    ownedPaths: handoff.scope.owned_paths,
    arenas: arenas.length > 0 ? arenas : [`to:${handoff.to}`],
    branches: branches.length > 0 ? distinct(branches) : undefined,
    parent: extension.parent,
    grant: extension.grant,
    onFailure: handoff.on_failure,
    budgetUsd: Math.min(Number(handoff.authority.budget.usd), Number.MAX_SAFE_INTEGER),
  };
}

/** Ids go into every receipt and lists into every decision, so a broker bounds what the format does not. */
function sizeFaults(handoff: Handoff): Reason[] {
  const { id, trace_id, idempotency_key, depends_on, planned_actions, scope, authority } = handoff;
  const ids = [
    id,
    trace_id,
    idempotency_key,
    ...(depends_on ?? []),
    ...(planned_actions ?? []).map(({ name }) => name),
  ];
  const lists = [depends_on, planned_actions, scope.owned_paths, authority.approvals];
  return [
    ids.some((each) => !keySchema.safeParse(each).success) &&
      "keys, ids and action names have 1 to 200 characters and no controls",
    lists.some((list) => (list?.length ?? 0) > MAX_LIST) &&
      `a packet lists at most ${MAX_LIST} paths, actions, approvals or dependencies`,
    scope.owned_paths.some((path) => path.length > 1024) && "a path pattern has at most 1024 characters",
  ].flatMap((limit) => (limit ? [reason("limit_exceeded", limit)] : []));
}

function planFaults({ kinds }: BrokerFacts, handoff: Handoff, terms: Terms, policies: Policy[]): Reason[] {
  const planned = handoff.planned_actions ?? [];
  const ambiguous = terms.effects.find(
    ({ action }) => planned.filter(({ name }) => name === action).length > 1,
  );
  if (ambiguous)
    return [reason("malformed", `two actions are called ${ambiguous.action}`, "planned_actions")];
  if (terms.expected === MERGED && !terms.effects.some(({ bearing }) => bearing))
    return [reason("verifier_unknown", `${MERGED} needs a pull request of its own, with on_request`)];
  const ofTargets = planned.flatMap(
    ({ tool, params }) => kinds.get(tool)?.targetFaults(params ?? {}, policies) ?? [],
  );
  const ofPlan = planned.flatMap(
    ({ tool, params }) => kinds.get(tool)?.planFaults?.(params ?? {}, planned) ?? [],
  );
  return [...[...ofPlan, ...ofTargets].slice(0, 1), ...expectedFileFaults(terms.expected)];
}

/** Anything that names no verifier is read as a file, and these could never be handed in or found. */
function expectedFileFaults(expected: string): Reason[] {
  const expectation = parseExpectation(expected);
  if (expectation.kind !== "file") return [];
  const isUnfindable = isPlainlyOutside(expectation.path) || /^\.\.\/|^\w+:\/\//.test(expectation.path);
  return isUnfindable ? [reason("verifier_unknown", `${expected} is not a file's relative path`)] : [];
}
