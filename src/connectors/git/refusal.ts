import { messageOf } from "../../protocol/errors.ts";
import { type ReasonCode, reason } from "../../protocol/reasons.ts";
import { GitRefusal } from "./remote-types.ts";

export function refuse(code: ReasonCode, message: string): GitRefusal {
  return new GitRefusal(reason(code, message));
}

/** An error that has no code yet takes this one. */
export function toRefusal(error: unknown, code: ReasonCode = "git_failed"): GitRefusal {
  return error instanceof GitRefusal ? error : refuse(code, messageOf(error));
}
