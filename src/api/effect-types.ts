// The `tool` of each built-in kind of effect, as packets and receipts spell it. The rules and the protocol use none.
export const GIT_PUSH = "git_push";
export const GIT_TAG = "git_tag";
export const HTTP_REQUEST = "http_request";
export const GITHUB_PULL_REQUEST = "github_pull_request";
