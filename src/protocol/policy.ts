import * as z from "zod/mini";
import { branchPatternFault, guardedPatternFault, pathPatternFault } from "./glob-spelling.ts";
import type { Budget } from "./packet.ts";
import { distinct, isAbsent, isStringList, type JsonObject } from "./values.ts";

const names = z.nullish(z.array(z.string()));
const flag = z.nullish(z.boolean());
const amount = z.nullish(
  z.union([z.number().check(z.gte(0)), z.bigint()], "expected a number of at least 0"),
);
const positive = z.nullish(z.number().check(z.positive()));

export const lifecycleLimitsSchema = z.strictObject({
  ack_seconds: positive,
  evidence_seconds: positive,
  verify_seconds: positive,
});

export type LifecycleLimits = z.infer<typeof lifecycleLimitsSchema>;

/** It applies to an action that fits both of what it names, and to every effect if it names neither. */
const quorumSchema = z.strictObject({
  approvers: z.int().check(z.gte(1)),
  paths: z.optional(z.array(z.string())),
  actions: z.optional(z.array(z.string())),
});

export type Quorum = z.infer<typeof quorumSchema>;

/** Strict, because a rule that is misspelt or unknown here would otherwise be a rule not enforced. */
export const policyLayerSchema = z.strictObject({
  forbidden: names,
  approval_required_for: names,
  forbidden_paths: names,
  review_paths: names,
  allowed_tools: names,
  trusted_approvers: names,
  trusted_senders: names,
  allowed_paths: names,
  allowed_branches: names,
  quorums: z.nullish(z.array(quorumSchema)),
  budget: z.nullish(z.strictObject({ tokens: amount, usd: amount, minutes: amount })),
  max_ttl_hours: positive,
  lifecycle_limits: z.nullish(lifecycleLimitsSchema),
  require_signatures: flag,
  require_signed_approvals: flag,
  require_planned_actions: flag,
  require_approval_commit_pin: flag,
  verify_evidence: flag,
  exclusive_paths: flag,
  defaults: z.nullish(z.record(z.string(), z.unknown())),
});

export type PolicyLayer = z.infer<typeof policyLayerSchema>;

/** What is wrong with the spelling of each of a layer's patterns. */
export function patternFaults(layer: PolicyLayer): string[] {
  const lists = [
    ["allowed_paths", layer.allowed_paths, pathPatternFault],
    ["allowed_branches", layer.allowed_branches, branchPatternFault],
    ["defaults.owned_paths", layer.defaults?.owned_paths, pathPatternFault],
    ["forbidden_paths", layer.forbidden_paths, guardedPatternFault],
    ["review_paths", layer.review_paths, guardedPatternFault],
    ["quorums", layer.quorums?.flatMap(({ paths }) => paths ?? []), guardedPatternFault],
  ] as const;
  return lists.flatMap(([key, patterns, faultOf]) =>
    (isStringList(patterns) ? patterns : []).flatMap((pattern) => {
      const fault = faultOf(pattern);
      return fault ? [`${key}: ${fault}`] : [];
    }),
  );
}

/** A receiver's ceiling. An undefined list or number sets no limit. */
export interface Policy {
  /** Whether any layer says anything. */
  declared: boolean;
  forbidden: string[];
  approvalRequiredFor: string[];
  forbiddenPaths: string[];
  reviewPaths: string[];
  allowedTools: string[] | undefined;
  trustedApprovers: string[] | undefined;
  trustedSenders: string[] | undefined;
  /** Globs cannot be intersected, so a name must match one in each list. */
  allowedPaths: string[][];
  allowedBranches: string[][];
  quorums: Quorum[];
  budget: Partial<Budget>;
  maxTtlHours: number | undefined;
  lifecycleLimits: LifecycleLimits;
  requireSignatures: boolean;
  requireSignedApprovals: boolean;
  requirePlannedActions: boolean;
  requireApprovalCommitPin: boolean;
  verifyEvidence: boolean;
  exclusivePaths: boolean;
  defaults: JsonObject;
}

type KeysOf<T> = {
  [K in keyof PolicyLayer]-?: NonNullable<PolicyLayer[K]> extends T ? K : never;
}[keyof PolicyLayer];

export function least<T extends number | bigint>(values: (T | null | undefined)[]): T | undefined {
  return values.reduce<T | undefined>(
    (low, value) => (isAbsent(value) || (low ?? value) < value ? low : value),
    undefined,
  );
}

/** Every layer can only narrow. Signatures are required by default once the registry holds a key. */
export function mergePolicy(layers: readonly PolicyLayer[], registryHasKeys: boolean): Policy {
  const lists = (key: KeysOf<string[]>) =>
    layers.filter((layer) => layer[key] !== undefined).map((layer) => layer[key] ?? []);
  const union = (key: KeysOf<string[]>) => distinct(lists(key).flat());
  const intersection = (key: KeysOf<string[]>) => {
    const [first, ...others] = lists(key);
    return first?.filter((name) => others.every((list) => list.includes(name)));
  };
  const anySet = (key: KeysOf<boolean>, byDefault = false) => {
    const stated = layers.map((layer) => layer[key]).filter((value) => !isAbsent(value));
    return stated.length > 0 ? stated.includes(true) : byDefault;
  };
  const budget = (dimension: keyof Budget) => least(layers.map((layer) => layer.budget?.[dimension]));
  const limit = (name: keyof LifecycleLimits) => least(layers.map((layer) => layer.lifecycle_limits?.[name]));
  return {
    declared: layers.some((layer) => Object.keys(layer).length > 0),
    forbidden: union("forbidden"),
    approvalRequiredFor: union("approval_required_for"),
    forbiddenPaths: union("forbidden_paths"),
    reviewPaths: union("review_paths"),
    allowedTools: intersection("allowed_tools"),
    trustedApprovers: intersection("trusted_approvers"),
    trustedSenders: intersection("trusted_senders"),
    allowedPaths: lists("allowed_paths"),
    allowedBranches: lists("allowed_branches"),
    quorums: layers.flatMap((layer) => layer.quorums ?? []),
    budget: { tokens: budget("tokens"), usd: budget("usd"), minutes: budget("minutes") },
    maxTtlHours: least(layers.map((layer) => layer.max_ttl_hours)),
    lifecycleLimits: {
      ack_seconds: limit("ack_seconds"),
      evidence_seconds: limit("evidence_seconds"),
      verify_seconds: limit("verify_seconds"),
    },
    requireSignatures: anySet("require_signatures", registryHasKeys),
    requireSignedApprovals: anySet("require_signed_approvals", registryHasKeys),
    requirePlannedActions: anySet("require_planned_actions"),
    requireApprovalCommitPin: anySet("require_approval_commit_pin", true),
    verifyEvidence: anySet("verify_evidence"),
    exclusivePaths: anySet("exclusive_paths"),
    defaults: Object.assign({}, ...layers.map((layer) => layer.defaults)),
  };
}

export const NO_POLICY = mergePolicy([], false);
