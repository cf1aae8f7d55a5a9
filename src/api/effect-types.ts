// The `tool` of each built-in kind of effect, as packets and receipts spell it. The rules and the protocol use none.
export const GIT_PUSH = "git_push";
export const GIT_TAG = "git_tag";
export const TOOL_CALL = "tool_call";
export const HTTP_REQUEST = "http_request";
/** Opens one, at any forge. */
export const GITHUB_PULL_REQUEST = "github_pull_request";
export const PULL_REQUEST_EDIT = "pull_request_edit";
export const PULL_REQUEST_MERGE = "pull_request_merge";
export const FORGE_COMMENT = "forge_comment";

/** What a handoff with `--pr` lets its agent ask for. */
export const FORGE_EFFECTS = [GITHUB_PULL_REQUEST, PULL_REQUEST_EDIT, PULL_REQUEST_MERGE, FORGE_COMMENT];

/** What a person calls each. */
export const EFFECT_NOUNS: Record<string, string> = {
  [GIT_PUSH]: "push",
  [GIT_TAG]: "tag",
  [TOOL_CALL]: "call",
  [HTTP_REQUEST]: "request",
  [GITHUB_PULL_REQUEST]: "pull request",
  [PULL_REQUEST_EDIT]: "edit of a pull request",
  [PULL_REQUEST_MERGE]: "merge",
  [FORGE_COMMENT]: "comment",
};
