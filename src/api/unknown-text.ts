// What to say when nobody knows whether something took effect. The advice depends on whether the broker can look.
import type { Reason } from "../protocol/reasons.ts";
import { fillCommands } from "./commands.ts";

/** A reason has only a code and a message, so its advice is chosen by these words in the message's first line. */
export const CANNOT_CHECK = "the broker cannot check the result";
export const FAILED_IN_SANDBOX = "ran in a sandbox, and reported an error";

const FINDINGS =
  "If it took effect, run `waybill reconcile KEY --executed`. If it did not, run `waybill reconcile KEY --not-executed`";

export const LOOK_YOURSELF = `The broker cannot check the result, so look for yourself. ${FINDINGS}, and the broker sends it again if it is still approved.`;

/** For where it is not known what kind of target it is. */
export const LOOK_EITHER_WAY = `If it is a push or a pull request and stays unknown, run \`waybill reconcile KEY\`. For anything else, such as a tool, look for yourself. ${FINDINGS}.`;

export const NEVER_AGAIN =
  "To make sure that it is never sent again, first run `waybill deny KEY --reason TEXT`.";

/** A message's own line, and what a tool printed, which follows it. */
export function partsOf({ code, message }: Pick<Reason, "code" | "message">): {
  headline: string;
  printed?: string;
} {
  const end = code === "effect_unconfirmed" ? message.indexOf("\n") : -1;
  return end < 0
    ? { headline: message }
    : { headline: message.slice(0, end), printed: message.slice(end + 1) };
}

export const howToWiden = (server: string) =>
  fillCommands(
    "If the sandbox kept it from a file or a host, allow that with `waybill tool update SERVER --allow-write PATH`, `waybill tool update SERVER --allow-read PATH` or `waybill tool update SERVER --allow-host HOST`. Each replaces its earlier list.",
    { SERVER: server },
  );

/** The server or command that a reason says has failed in its sandbox. */
export function sandboxedIn(reason: Reason): string | undefined {
  const [name = "", ...rest] = partsOf(reason).headline.split(" ");
  return rest.join(" ").startsWith(FAILED_IN_SANDBOX) ? name.split("__")[0] : undefined;
}
