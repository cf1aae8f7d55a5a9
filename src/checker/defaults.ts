import { isAbsent, isBlank, isObject, type JsonObject, own } from "../protocol/values.ts";

export const BUDGET_DIMENSIONS = ["tokens", "usd", "minutes"] as const;

const SECTION_OF: Record<string, string> = {
  owned_paths: "scope",
  forbidden: "scope",
  allowed_tools: "authority",
  approval_required_for: "authority",
  budget: "authority",
  output_schema: "acceptance",
  required_evidence: "acceptance",
  expires_at: "acceptance",
};

/** A copy of the handoff with the receiver's defaults in its blank fields, and those fields' dotted paths. */
export function applyDefaults(
  sent: JsonObject,
  defaults: JsonObject,
): { handoff: JsonObject; applied: string[] } {
  const handoff = { ...sent };
  const applied: string[] = [];
  for (const [field, value] of Object.entries(defaults)) {
    if (field === "on_failure" && isBlank(handoff.on_failure)) {
      handoff.on_failure = value;
      applied.push(field);
    }
    const name = own(SECTION_OF, field);
    if (name === undefined) continue;
    const section = handoff[name] === undefined ? {} : handoff[name];
    if (!isObject(section)) continue;
    if (field === "budget") {
      handoff[name] = { ...section, budget: fillBudget(section.budget, value, applied) };
    } else if (isBlank(section[field])) {
      handoff[name] = { ...section, [field]: value };
      applied.push(`${name}.${field}`);
    }
  }
  return { handoff, applied };
}

function fillBudget(sent: unknown, defaults: unknown, applied: string[]): unknown {
  if (!isObject(defaults) || !(isAbsent(sent) || isObject(sent))) return sent;
  const budget = { ...sent };
  for (const dimension of BUDGET_DIMENSIONS) {
    if (budget[dimension] !== undefined || defaults[dimension] === undefined) continue;
    budget[dimension] = defaults[dimension];
    applied.push(`authority.budget.${dimension}`);
  }
  return budget;
}
