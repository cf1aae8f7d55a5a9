import type { RegistrySource, SourceContext } from "../checker/check.ts";
import type { Workspace } from "../checker/context.ts";
import type { Crypto } from "../protocol/crypto.ts";
import { WaybillError } from "../protocol/errors.ts";
import { openWorkspace } from "./workspace.ts";

export interface CheckOptions {
  registry?: RegistrySource | undefined;
  /** The folder that holds the pinned files. */
  workspace?: string | Workspace | undefined;
  /** Open the evidence's files even if the policy does not ask. */
  verifyEvidence?: boolean | undefined;
  /** Refuse a handoff that is addressed to anybody else. */
  asReceiver?: string | undefined;
}

export function contextFor(options: CheckOptions, crypto: Crypto, now: number): SourceContext {
  // Nothing is ever later than NaN, so under such a clock nothing would expire.
  if (!Number.isFinite(now)) throw new WaybillError("bad_argument", "the time must be epoch milliseconds");
  const { registry, workspace, verifyEvidence, asReceiver } = options;
  const files = typeof workspace === "string" ? openWorkspace(workspace) : workspace;
  return { crypto, now, registry, workspace: files, verifyEvidence, asReceiver };
}
