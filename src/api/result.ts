import * as z from "zod/mini";
import type { Reason } from "../protocol/reasons.ts";

/**
 * What an answer to a request promises. The API, the command line, git, MCP and the console all render this.
 * - `done`: it has happened, and the target shows it now.
 * - `kept`: it will happen by itself when a named thing does, unless it is withdrawn.
 * - `refused`: nothing of this request will happen later.
 * - `unknown`: it was sent, and may or may not have taken effect.
 */
export const resultSchema = z.enum(["done", "kept", "refused", "unknown"]);
export type Result = z.infer<typeof resultSchema>;

export interface Decided {
  decision: string;
  reasons?: readonly Pick<Reason, "code">[] | undefined;
  /** Given where the decision alone does not say, as for the end of a wait. */
  result?: Result | undefined;
}

export function resultOf({ decision, reasons, result }: Decided): Result {
  if (result) return result;
  if (decision === "STAGED" || decision === "PENDING") return "kept";
  if (decision !== "REJECT") return "done";
  return reasons?.[0]?.code === "effect_unconfirmed" ? "unknown" : "refused";
}

/** The result of a request with several parts. It is refused or done only when no part can still happen. */
export function overallResult(results: readonly Result[]): Result {
  return (["unknown", "kept", "refused"] as const).find((each) => results.includes(each)) ?? "done";
}
