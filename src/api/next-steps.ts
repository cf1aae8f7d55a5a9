// What to do after a refusal. The reason table has a hint that fits every case; where more is known, this says exactly.
import { literalPrefix } from "../protocol/glob.ts";
import { type Actor, baseCode, explain, pathsOf, type Reason, type ReasonCode } from "../protocol/reasons.ts";
import { distinct, own } from "../protocol/values.ts";
import {
  type Arguments,
  fillCommand,
  fillCommands,
  grantCommand,
  ifNoBacktick,
  keyArgument,
  repeated,
} from "./commands.ts";
import type { GrantTerms } from "./effects.ts";
import {
  CANNOT_CHECK,
  howToWiden,
  LOOK_EITHER_WAY,
  LOOK_YOURSELF,
  NEVER_AGAIN,
  partsOf,
  sandboxedIn,
} from "./unknown-text.ts";

/** What the caller knows about the refused request. */
export interface Situation {
  key?: string | undefined;
  agent?: string | undefined;
  sender?: string | undefined;
  remote?: string | undefined;
  /** The branch or the tag that was asked for, and the commit for it. A deletion has no commit. */
  branch?: string | undefined;
  tag?: string | undefined;
  commit?: string | undefined;
  tool?: string | undefined;
  /** The branch that the handoff plans, and how many pushes. */
  planned?: { branch: string | undefined; pushes: number } | undefined;
  /** The request was to send or start the work, so there is nothing to amend yet. */
  isNew?: boolean | undefined;
  /** Nobody sent the work, so nobody can amend it. */
  isTicketless?: boolean | undefined;
  /** The grant that the work is under. */
  grant?: GrantTerms | undefined;
  /** The caller has a run token, which stays with the grant that it was made under. */
  isRun?: boolean | undefined;
  /** The caller used `waybill pr` or `waybill issue`. */
  isForgeCommand?: boolean | undefined;
}

export interface Step {
  /** Who does it. Undefined if it is for whoever reads it. */
  who: string | undefined;
  text: string;
  /** It goes with the step before it, and is no alternative to that. */
  isAlso?: true;
}

export const ACTOR_NAMES: Record<Actor, string | undefined> = {
  receiver: "the agent",
  sender: "the sender",
  approver: "an approver",
  operator: "an operator",
  nobody: undefined,
};

/** With more paths than this, a pattern of the person's choice serves better than a list. */
const MOST_PATHS = 10;

const argumentsOf = ({ key, agent, remote, branch, tag, commit, tool }: Situation): Arguments => ({
  KEY: key,
  AGENT: agent,
  REMOTE: remote,
  BRANCH: branch,
  TAG: tag,
  COMMIT: commit?.slice(0, 12),
  TOOL: tool,
  SERVER: tool?.split("__")[0],
});

/** An agent chooses names. One that reads as a pattern would allow more than itself, and a backtick ends the command. */
const isLiteral = (name: string) => !/[*?{}[\]\\!,`]|\p{C}/u.test(name);

const byAgent = (text: string): Step => ({ who: ACTOR_NAMES.receiver, text });
const byReader = (text: string): Step => ({ who: undefined, text });
const bySender = ({ sender }: Situation, text: string): Step => ({
  who: sender === undefined ? ACTOR_NAMES.sender : `the sender, ${sender}`,
  text,
});

/** A grant cannot be changed, so a person signs another with the same terms and this one change. */
function newGrant(at: Situation, change: Partial<GrantTerms>, purpose: string): Step {
  const { grant } = at;
  if (!grant) return { who: ACTOR_NAMES.approver, text: `Sign a new grant ${purpose}.` };
  const token = fillCommand("waybill token AGENT --remote REMOTE", {
    AGENT: grant.receiver,
    REMOTE: grant.remote,
  });
  const restart = at.isRun
    ? ` Then start the agent's run again, or give it a new token from \`${token}\`.`
    : at.isTicketless
      ? ""
      : " The agent then starts the work again under that grant.";
  const text = `Sign a new grant ${purpose}: \`${grantCommand({ ...grant, ...change })}\`.${restart}`;
  return { who: `an approver, such as ${grant.approver}`, text };
}

/** The step of whoever can allow more: a new grant for work under one, and otherwise an amendment. */
function allow(at: Situation, purpose: string, options: string, change: Partial<GrantTerms>): Step {
  if (at.grant || at.isTicketless) return newGrant(at, change, `that allows ${purpose}`);
  const key = keyArgument(ifNoBacktick(at.key) ?? "KEY");
  // No option may follow the `--` before a key that starts with a dash.
  const command = key.startsWith("-") ? `waybill amend ${options} ${key}` : `waybill amend ${key} ${options}`;
  return bySender(at, `Allow ${purpose} with \`${command}\`.`);
}

function outsideScope(at: Situation, reason: Reason): Step[] {
  const found = pathsOf(reason) ?? [];
  // A file may take a folder's name, and in the person's checkout the command would then allow that whole folder.
  const known = [...found, ...(at.grant?.paths ?? [])];
  const isFile = (path: string) => isLiteral(path) && !known.some((other) => other.startsWith(`${path}/`));
  const isListed = found.length > 0 && found.length <= MOST_PATHS && found.every(isFile);
  const paths = isListed ? found : ["GLOB"];
  const wider = { paths: distinct([...(at.grant?.paths ?? []), ...paths]) };
  return [
    byAgent("Take those files out of every new commit, and push again."),
    allow(at, "those files", repeated("--add-paths", paths), wider),
  ];
}

function allowTag(at: Situation, tag: string): Step {
  const name = isLiteral(tag) ? tag : "GLOB";
  if (at.grant && !at.isTicketless)
    return bySender(
      {},
      fillCommands("Plan it as new work: `waybill send AGENT TEXT --tag REMOTE:TAG`.", {
        ...argumentsOf(at),
        TAG: name,
      }),
    );
  return allow(at, "this tag", repeated("--tag", [name]), { tags: name });
}

type Steps = (at: Situation, fill: (text: string) => string, reason: Reason) => Step[] | undefined;

const ownHint: Steps = (_at, fill, { code }) => [byReader(fill(explain(code)?.hint ?? ""))];

const byOperator = (text: string): Step => ({ who: ACTOR_NAMES.operator, text });

/** The table's hint has the broker look at the target, which it can always do for a branch or a tag. */
const findOut: Steps = ({ branch, tag, tool }, fill, reason) => {
  const cannotCheck = tool !== undefined || partsOf(reason).headline.includes(CANNOT_CHECK);
  if (!cannotCheck && (branch ?? tag) !== undefined) return undefined;
  const server = sandboxedIn(reason);
  return [
    byOperator(fill(`Do not send it again. ${cannotCheck ? LOOK_YOURSELF : LOOK_EITHER_WAY} ${NEVER_AGAIN}`)),
    ...(server
      ? [{ ...byOperator(`${howToWiden(server)} Do that before it is sent again.`), isAlso: true as const }]
      : []),
  ];
};

/** Undefined leaves it to the table's hint. */
const STEPS: Partial<Record<ReasonCode, Steps>> = {
  // The table's actor is about handoffs, and these are for whoever asked.
  not_permitted: ownHint,
  operation_unknown: ownHint,
  channel_exists: ownHint,
  channel_limit: ownHint,
  limit_exceeded: ownHint,
  bad_branch: ownHint,
  unknown_agent: ownHint,
  branch_not_allowed: ownHint,
  effect_unconfirmed: findOut,
  effect_outcome_unknown: findOut,
  reconcile_too_early: () => [byOperator("Wait that long, and then run the same command again.")],
  path_outside_scope: (at, _fill, reason) => outsideScope(at, reason),
  rewrite_not_allowed: (at) => [
    byAgent("Leave the branch's commits as they are, or push to a new branch."),
    allow(at, "a rewrite or deletion", "--rewrite", { rewrite: true }),
  ],
  effect_not_planned: (at, fill) => {
    if (at.tag !== undefined) return [allowTag(at, at.tag)];
    const planned = at.planned?.branch;
    if (at.branch === undefined || planned === undefined) return undefined;
    const values = { ...argumentsOf(at), PLANNED: planned };
    const move = "Push to the planned branch with `git switch PLANNED && git merge COMMIT && git push`.";
    return [
      ...(at.commit === undefined ? [] : [byAgent(fillCommands(move, values))]),
      bySender(at, fill("Send work for this branch with `waybill send AGENT TEXT --push REMOTE:BRANCH`.")),
    ];
  },
  effect_already_executed: (at) => {
    if (at.isTicketless) return [byReader("Do not repeat it.")];
    if (!at.planned || at.branch === undefined) return undefined;
    return [allow({ ...at, grant: undefined }, "one more push", `--pushes ${at.planned.pushes + 1}`, {})];
  },
  exceeds_grant: (at) => {
    const { grant, tag, branch, commit } = at;
    if (tag !== undefined) return [allowTag(at, tag)];
    if (!grant || !at.isTicketless || branch === undefined) return undefined;
    const prefix = literalPrefix(grant.branches);
    const values = { ...argumentsOf(at), BRANCH: `${prefix}${branch}` };
    const rename =
      "Push to a branch that the grant covers, as in `git push origin COMMIT:refs/heads/BRANCH`.";
    const canRename = commit !== undefined && grant.branches === `${prefix}**`;
    return [
      byAgent(canRename ? fillCommands(rename, values) : "Push to a branch that the grant covers."),
      newGrant(at, { branches: isLiteral(branch) ? branch : "GLOB" }, "for this branch"),
    ];
  },
  grant_ended: (at) =>
    at.grant && at.isTicketless ? [newGrant(at, {}, `with the terms of ${at.grant.id}`)] : undefined,
  secret_found: ({ isForgeCommand, isTicketless, commit, branch, tag }, fill) => {
    const confirm = "If it is not a secret, ask a person to confirm that";
    if (isForgeCommand)
      return [byAgent(`Take it out of the text. ${confirm}: run the same command with --review-secrets.`)];
    if (tag === undefined && !(isTicketless && commit && branch)) return undefined;
    const push = `\`git push origin ${tag === undefined ? "COMMIT:refs/heads/BRANCH" : "refs/tags/TAG"} -o review-secrets\``;
    return [
      byAgent(fill(`Take it out of every new commit and message, and push again. ${confirm} with ${push}.`)),
    ];
  },
  no_change: ({ isTicketless }) => (isTicketless ? [byAgent("Make a commit, and push that.")] : undefined),
  lfs_unsupported: (at, _fill, { message }) => [
    byAgent("Commit the file without Git LFS."),
    // The other cause is a host with no LFS server, which no permission mends.
    ...(message.includes("not signed") ? [allow(at, "Git LFS uploads", "--lfs", { lfs: true })] : []),
  ],
  submodule_not_allowed: ({ isTicketless }) =>
    isTicketless
      ? [
          byReader(
            "To let the agent fetch it, an operator adds it with `waybill remote add NAME URL`, and a person signs a new grant. A change to it is work in its own repository.",
          ),
        ]
      : undefined,
  base_missing: ({ isNew, isTicketless }) =>
    isNew || isTicketless
      ? [byReader(`Name a base branch that exists, ${isNew ? "and try again" : "in a new grant"}.`)]
      : undefined,
  handoff_expired: ({ isNew, isTicketless }) =>
    isNew
      ? [byReader("Send it again, with a later expiry.")]
      : isTicketless
        ? [byAgent("Push again, which begins new work if the grant is still in force.")]
        : undefined,
  // Only the broker knows the agent and its grant here, so its message has the command.
  forge_not_granted: (at, _fill, { message }) =>
    message.includes("`waybill grant ")
      ? [
          byAgent(
            "Ask a person to run that command, and then to start your run again or give you a new token.",
          ),
        ]
      : [allow(at, "issues and pull requests", "--pr", { pull_requests: true })],
  call_not_granted: () => [byAgent("Ask a person to run that command, and then call the tool again.")],
};

/** Who can do what about a reason. With several steps, any one of them is a way on. */
export function nextSteps(reason: Reason, at: Situation): Step[] {
  const entry = explain(reason.code);
  if (!entry) return [];
  const fill = (text: string) => fillCommands(text, argumentsOf(at));
  const exact = own<Steps | undefined>(STEPS, baseCode(reason.code))?.(at, fill, reason);
  if (exact) return exact;
  const text = fill(entry.hint);
  return [entry.actor === "sender" ? bySender(at, text) : { who: ACTOR_NAMES[entry.actor], text }];
}
