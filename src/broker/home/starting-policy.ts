import { GIT_PUSH } from "../../api/effect-types.ts";
import { distinct, isObject, isStringList, type JsonObject } from "../../protocol/values.ts";

/** What runs with the repository's secrets, and who must review it. Homes used to start by forbidding exactly these. */
const CI_AND_OWNERS = [
  ".github/**",
  ".gitlab-ci.yml",
  ".gitlab/**",
  ".gitea/**",
  ".forgejo/**",
  ".circleci/**",
  ".buildkite/**",
  ".woodpecker/**",
  ".woodpecker.yml",
  ".ci/**",
  ".drone.yml",
  ".travis.yml",
  "azure-pipelines.yml",
  "bitbucket-pipelines.yml",
  "**/Jenkinsfile",
  "**/CODEOWNERS",
];

/** What the next agent in this repository will obey or run. */
const AGENT_INSTRUCTIONS = [
  "**/AGENTS.md",
  "**/AGENTS.override.md",
  "**/CLAUDE.md",
  "**/CLAUDE.local.md",
  "**/GEMINI.md",
  "**/.agents/**",
  "**/.claude/**",
  "**/.codex/**",
  "**/.cursor/**",
  "**/.opencode/**",
  ".gemini/**",
  ".windsurf/**",
  ".clinerules/**",
  ".cursorrules",
  ".windsurfrules",
  ".mcp.json",
  "opencode.json",
  "opencode.jsonc",
];

/** Which other repositories a signature opens to an agent, and where people's git sends large files. */
const ADDRESSES = [".gitmodules", ".lfsconfig"];

/** What a new broker enforces. It forbids no path, since a refusal with no way on makes people hand out tokens. */
export const STARTING_POLICY = {
  approval_required_for: [GIT_PUSH],
  allowed_branches: ["agent/**"],
  forbidden_paths: [],
  review_paths: [...CI_AND_OWNERS, ...AGENT_INSTRUCTIONS, ...ADDRESSES],
  trusted_senders: [],
  require_planned_actions: true,
  exclusive_paths: false,
};

/** The registry with a new home's rules for paths. What its operator added, and each agent's own policy, stay. */
export function withStartingPaths(registry: JsonObject): JsonObject {
  const policy = isObject(registry.policy) ? registry.policy : {};
  const listIn = (value: unknown) => (isStringList(value) ? value : []);
  return {
    ...registry,
    policy: {
      ...policy,
      forbidden_paths: listIn(policy.forbidden_paths).filter((pattern) => !CI_AND_OWNERS.includes(pattern)),
      review_paths: distinct([...listIn(policy.review_paths), ...STARTING_POLICY.review_paths]),
    },
  };
}
