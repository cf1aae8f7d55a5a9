import type { TagPlan } from "../client/compose.ts";
import { WaybillError } from "../protocol/errors.ts";

/** Reads each `--tag [REMOTE:]GLOB`. No tag's name has a colon. */
export function readTags(texts: readonly string[] | undefined, usualRemote: string | undefined) {
  return texts?.map((text): TagPlan => {
    const [, remote = usualRemote, glob = ""] = /^(?:([^:]+):)?(.*)$/s.exec(text) ?? [];
    if (remote !== undefined) return { remote, glob };
    throw new WaybillError("bad_option", "with no --push, name the tag's remote: --tag REMOTE:GLOB");
  });
}
