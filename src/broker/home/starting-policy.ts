import { GIT_PUSH } from "../../api/effect-types.ts";

/** What a new broker enforces. An agent could otherwise change what runs with the repository's secrets. */
export const STARTING_POLICY = {
  approval_required_for: [GIT_PUSH],
  allowed_branches: ["agent/**"],
  forbidden_paths: [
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
  ],
  trusted_senders: [],
  require_planned_actions: true,
  exclusive_paths: false,
};
