import type { Policy } from "../protocol/policy.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import {
  isAbsent,
  isBlank,
  isFalsy,
  isNumber,
  isObject,
  isStringList,
  isText,
  type JsonObject,
} from "../protocol/values.ts";
import { BUDGET_DIMENSIONS } from "./defaults.ts";

type Path = readonly [section: string, field: string] | readonly [field: string];

const TEXT_FIELDS = ["id", "idempotency_key", "trace_id", "from", "to", "purpose"];
const SECTIONS = ["scope", "authority", "acceptance", "inputs"];
const REQUIRED = [
  ...["id", "idempotency_key", "trace_id", "schema_version", "from", "to", "purpose"],
  ...["inputs", "scope", "authority", "acceptance", "on_failure"],
];
const ON_FAILURE: unknown[] = ["reject", "retry_with_budget", "escalate", "request_human"];

const REQUIRED_INSIDE: { path: Path; mayBeEmpty?: true }[] = [
  { path: ["inputs", "state_revision"] },
  { path: ["inputs", "artifact_refs"] },
  { path: ["scope", "owned_paths"], mayBeEmpty: true },
  { path: ["scope", "forbidden"], mayBeEmpty: true },
  { path: ["authority", "allowed_tools"] },
  { path: ["authority", "approval_required_for"], mayBeEmpty: true },
  { path: ["acceptance", "output_schema"] },
  { path: ["acceptance", "required_evidence"] },
  { path: ["acceptance", "expires_at"] },
];

const STRING_LISTS: Path[] = [
  ["scope", "forbidden"],
  ["scope", "owned_paths"],
  ["authority", "allowed_tools"],
  ["authority", "approval_required_for"],
  ["acceptance", "required_evidence"],
];

/** Each action is held against each approval, so `most` keeps their product small. */
const OBJECT_LISTS: { path: Path; required: string[]; optional: string[]; most?: number }[] = [
  { path: ["inputs", "artifact_refs"], required: ["path"], optional: ["sha256"] },
  {
    path: ["planned_actions"],
    required: ["name", "tool"],
    optional: ["est_tokens", "est_usd", "est_minutes", "params"],
    most: 1000,
  },
  { path: ["authority", "approvals"], required: ["action", "approver"], optional: ["params"], most: 100 },
  { path: ["acceptance", "evidence"], required: ["kind"], optional: ["sha256"] },
];

const missing = (field: string) => reason("missing_field", `${field} is absent or blank`, field);
const malformed = (field: string, wanted: string) => reason("malformed", `${field} must be ${wanted}`, field);

function valueAt(handoff: JsonObject, [first, second]: Path): unknown {
  return second === undefined ? handoff[first] : (handoff[first] as JsonObject)[second];
}

/** Check 1. Each stage relies on those before it, so the first that finds anything ends the run. */
export function checkStructure(
  handoff: JsonObject,
  policy: Policy,
  asReceiver: string | undefined,
): Reason[] {
  const absent = REQUIRED.filter((field) => isBlank(handoff[field])).map(missing);
  if (absent.length > 0) return absent;
  const mistyped = topLevelFaults(handoff, asReceiver);
  if (mistyped.length > 0) return mistyped;
  const absentInside = missingInside(handoff);
  return absentInside.length > 0 ? absentInside : shapeFaults(handoff, policy);
}

function topLevelFaults(handoff: JsonObject, asReceiver: string | undefined): Reason[] {
  const faults: Reason[] = [];
  if (handoff.schema_version !== "0.1")
    faults.push(reason("bad_schema_version", 'schema_version must be "0.1"'));
  if (!ON_FAILURE.includes(handoff.on_failure)) {
    faults.push(reason("bad_on_failure", `on_failure must be one of ${ON_FAILURE.join(", ")}`));
  }
  for (const field of TEXT_FIELDS) if (!isText(handoff[field])) faults.push(malformed(field, "a string"));
  if (asReceiver !== undefined && handoff.to !== asReceiver) {
    faults.push(reason("receiver_mismatch", `the handoff is not addressed to ${asReceiver}`));
  }
  for (const field of SECTIONS) if (!isObject(handoff[field])) faults.push(malformed(field, "an object"));
  return faults;
}

function missingInside(handoff: JsonObject): Reason[] {
  const faults = REQUIRED_INSIDE.filter(({ path, mayBeEmpty }) => {
    const value = valueAt(handoff, path);
    return isBlank(value) || (!mayBeEmpty && Array.isArray(value) && value.length === 0);
  }).map(({ path }) => missing(path.join(".")));
  const budget = valueAt(handoff, ["authority", "budget"]);
  if (!isObject(budget) || !BUDGET_DIMENSIONS.every((dimension) => isNumber(budget[dimension]))) {
    faults.push(
      reason(
        "missing_field",
        "authority.budget needs tokens, usd and minutes as numbers",
        "authority.budget",
      ),
    );
  }
  return faults;
}

function shapeFaults(handoff: JsonObject, policy: Policy): Reason[] {
  const faults: Reason[] = [];
  const { depends_on } = handoff;
  if (!isAbsent(depends_on) && !(Array.isArray(depends_on) && depends_on.every(isText))) {
    faults.push(malformed("depends_on", "a list of idempotency keys"));
  }
  for (const path of STRING_LISTS) {
    if (!isStringList(valueAt(handoff, path))) faults.push(malformed(path.join("."), "a list of strings"));
  }
  for (const list of OBJECT_LISTS) collectListFaults(valueAt(handoff, list.path), list, faults);
  const budget = valueAt(handoff, ["authority", "budget"]) as Record<string, number>;
  for (const dimension of BUDGET_DIMENSIONS) {
    if (Number(budget[dimension]) < 0)
      faults.push(malformed("authority.budget", `at least 0 in ${dimension}`));
  }
  if (policy.requirePlannedActions && isFalsy(handoff.planned_actions)) {
    faults.push(reason("planned_actions_missing", "the receiver requires planned_actions"));
  }
  return faults;
}

function collectListFaults(value: unknown, list: (typeof OBJECT_LISTS)[number], faults: Reason[]): void {
  if (isAbsent(value)) return;
  const name = list.path.join(".");
  if (!Array.isArray(value) || (list.most && value.length > list.most)) {
    faults.push(malformed(name, list.most ? `a list of at most ${list.most}` : "a list"));
    return;
  }
  const survivors: JsonObject[] = [];
  value.forEach((item, index) => {
    if (isObject(item) && list.required.every((member) => isText(item[member]))) survivors.push(item);
    else faults.push(malformed(`${name}[${index}]`, `an object with ${list.required.join(" and ")}`));
  });
  // The format numbers these by their place among the survivors.
  survivors.forEach((item, index) => {
    for (const member of list.optional) {
      const fault = isAbsent(item[member])
        ? undefined
        : memberFault(member, item[member], `${name}[${index}]`);
      if (fault) faults.push(fault);
    }
  });
}

function memberFault(member: string, value: unknown, item: string): Reason | undefined {
  if (member === "sha256") {
    const isDigest = typeof value === "string" && /^[0-9a-f]{64}$/i.test(value);
    return isDigest ? undefined : reason("bad_sha256", `${item}.sha256 must be 64 hexadecimal digits`, item);
  }
  if (member === "params") return isObject(value) ? undefined : malformed(`${item}.params`, "an object");
  return isNumber(value) && value >= 0 ? undefined : malformed(`${item}.${member}`, "a number of at least 0");
}
