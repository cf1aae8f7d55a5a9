import { basename } from "node:path";
import { ALLOWED_TOOLS, claudeHooks } from "./claude-hooks.ts";

/** What differs from run to run. */
export interface RunFacts {
  cwd: string;
  /** A folder that the agent keeps between runs in this repository, and that nothing outside reads. */
  kept: string;
  /** The same for every repository, and for this agent only. It holds a first login and first answers. */
  remembered: string;
  variableNames: string[];
}

/** All that one agent needs. Paths are usual places in the home folder. */
export interface Profile {
  hosts: string[];
  /** The person's variables that go in. One whose name ends in BASE_URL also allows its host. */
  variables: RegExp;
  /** Set for every run. */
  fixed: (run: RunFacts) => Record<string, string>;
  readable: string[];
  /** The person's own files, writable so that a login can be refreshed. One that they lack is kept for walls only. */
  login: string[];
  /** The person's own folders, writable, and made if they are missing. */
  history: (run: RunFacts) => string[];
  /** Folders that live in `kept`, because the person's own hold their other projects too. */
  privateHistory: string[];
  /**
   * Copied for the run, less the members named in `without`, plus those of `add`. `answers` are the members
   * that hold what the person told the agent when it first asked, and that later runs get too. `*` is any name.
   */
  settings: { file: string; without: string[]; add: (run: RunFacts) => object; answers?: string[] }[];
  /** The file of standing instructions, whose copy gains the briefing. */
  instructions?: string;
  unattended: string[];
}

export const BRIEFING = `# Pushing through Waybill

You hold no credential, and need none: \`origin\` leads to Waybill, which pushes for you.
Commit on a branch, then run \`git push -u origin BRANCH\`.
If git says that the push is staged, it exits 1, but nothing is wrong: the push is kept until a person approves it.
Do not push it again or look for another way. Run the \`waybill wait\` command that it prints, which says how it ended.
\`gh\` works here with no login, for this repository's issues, pull requests and checks; \`gh help\` lists what it offers.
To open a pull request, run \`gh pr create\` right after the push and before you wait, so that one review covers both.
When \`gh\` exits 3, the request is kept for a person in the same way.
\`waybill call\` lists the other tools that you have been given. A call of one may be staged too; wait for its result.
If a host is blocked, ask the person to run \`waybill allow HOST\`.
`;

const PLAIN: Profile = {
  hosts: [],
  variables: /^$/,
  fixed: () => ({}),
  readable: [],
  login: [],
  history: () => [],
  privateHistory: [],
  settings: [],
  unattended: [],
};

const under = (folder: string, names: string) => names.split(" ").map((name) => `${folder}/${name}`);

// The person's own MCP servers are left out of every copy, since their settings carry tokens.
const PROFILES = {
  claude: {
    ...PLAIN,
    hosts: ["api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai"],
    variables:
      /^(ANTHROPIC_\w+|CLAUDE_CODE_(OAUTH_TOKEN|DISABLE_\w+|MAX_\w+)|DISABLE_\w+|MAX_THINKING_TOKENS)$/,
    fixed: () => ({
      // Without it, root is refused unattended work.
      IS_SANDBOX: "1",
      DISABLE_AUTOUPDATER: "1",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1",
    }),
    readable: under(
      ".claude",
      "local agents commands skills plugins rules hooks output-styles keybindings.json",
    ),
    login: [".claude/.credentials.json"],
    history: ({ cwd }) => [`.claude/projects/${cwd.replace(/[^a-zA-Z0-9]/g, "-").slice(0, 200)}`],
    settings: [
      {
        file: ".claude.json",
        without: ["mcpServers"],
        answers: [
          ...["hasCompletedOnboarding", "lastOnboardingVersion", "theme", "bypassPermissionsModeAccepted"],
          ...["oauthAccount", "primaryApiKey", "customApiKeyResponses", "projects.*.hasTrustDialogAccepted"],
        ],
        add: () => ({ mcpServers: { waybill: { command: "waybill", args: ["mcp"], alwaysLoad: true } } }),
      },
      {
        file: ".claude/settings.json",
        without: ["sandbox"],
        answers: ["theme", "skipDangerousModePermissionPrompt"],
        add: () => ({
          permissions: { allow: ALLOWED_TOOLS },
          hooks: Object.fromEntries(
            Object.entries(claudeHooks("waybill hook claude-code")).map(([event, group]) => [event, [group]]),
          ),
        }),
      },
    ],
    instructions: ".claude/CLAUDE.md",
    unattended: ["--dangerously-skip-permissions"],
  },
  codex: {
    ...PLAIN,
    hosts: ["api.openai.com", "auth.openai.com", "chatgpt.com"],
    variables: /^(OPENAI_(API_KEY|BASE_URL|ORGANIZATION|PROJECT)|CODEX_API_KEY)$/,
    readable: under(".codex", "packages prompts rules"),
    login: [".codex/auth.json"],
    privateHistory: [".codex/sessions"],
    settings: [
      {
        file: ".codex/config.toml",
        without: ["mcp_servers", "shell_environment_policy"],
        answers: ["projects.*.trust_level", "notice"],
        add: ({ variableNames }) => ({
          // Codex's own sandbox has no network and cannot write .git. The wall takes its place.
          sandbox_mode: "danger-full-access",
          // Its background server needs a Unix socket, and without this the interactive Codex does not start.
          features: { daemon_auto_start: false },
          check_for_update_on_startup: false,
          shell_environment_policy: { ignore_default_excludes: true },
          mcp_servers: {
            waybill: {
              command: "waybill",
              args: ["mcp"],
              env_vars: variableNames,
              default_tools_approval_mode: "approve",
            },
          },
        }),
      },
    ],
    instructions: ".codex/AGENTS.md",
    unattended: ["-c", 'approval_policy="never"'],
  },
  opencode: {
    ...PLAIN,
    hosts: [
      ...["opencode.ai", "models.dev", "models.opencode.ai", "api.anthropic.com", "openrouter.ai"],
      ...["api.openai.com", "auth.openai.com", "chatgpt.com", "generativelanguage.googleapis.com"],
    ],
    variables:
      /^((ANTHROPIC|OPENAI|OPENROUTER|GEMINI|GOOGLE_GENERATIVE_AI|OPENCODE)_(API_KEY|BASE_URL)|OPENCODE_DISABLE_\w+)$/,
    fixed: ({ kept }) => ({ OPENCODE_DISABLE_AUTOUPDATE: "1", OPENCODE_DB: `${kept}/opencode.db` }),
    readable: under(".config/opencode", "agent agents command commands skill skills themes tui.json"),
    login: [".local/share/opencode/auth.json"],
    privateHistory: [".local/share/opencode/snapshot"],
    settings: [
      {
        file: ".config/opencode/opencode.json",
        without: ["mcp"],
        add: () => ({ mcp: { waybill: { type: "local", command: ["waybill", "mcp"] } } }),
      },
      { file: ".config/opencode/opencode.jsonc", without: ["mcp"], add: () => ({}) },
    ],
    instructions: ".config/opencode/AGENTS.md",
  },
} satisfies Record<string, Profile>;

export function profileFor(program: string): Profile & { name: string } {
  const [name, profile] = Object.entries(PROFILES).find(([name]) => name === basename(program)) ?? [
    "plain",
    PLAIN,
  ];
  return { name, ...profile };
}
