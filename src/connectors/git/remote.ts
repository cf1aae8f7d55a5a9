import { WaybillError } from "../../protocol/errors.ts";
import type { GitRemote, GitRemoteOptions } from "./remote-types.ts";

export function openGitRemote(_options: GitRemoteOptions): GitRemote {
  throw new WaybillError("git_failed", "git remotes are not built yet");
}

export { assertGitVersion } from "./version.ts";
