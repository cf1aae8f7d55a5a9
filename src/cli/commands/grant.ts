import { describeLimits } from "../../api/grant-limits.ts";
import { describeSubmodules } from "../../api/submodules.ts";
import { isOfCalls } from "../../client/calls.ts";
import type { Target } from "../../client/compose.ts";
import { grantPushes } from "../../client/grants.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { branchPatternFault } from "../../protocol/glob-spelling.ts";
import { printable } from "../../protocol/printable.ts";
import { finishAnswer, finishRefused } from "../answers.ts";
import { targetArgument, wholeNumber } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { addCallGrant, addCallGrantOptions, type CallGrantOptions } from "../grant-calls.ts";
import { finish, table } from "../output.ts";
import { collectPaths } from "../path-option.ts";
import { addPushOptions } from "../push-options.ts";

interface GrantFlags extends CallGrantOptions {
  push?: Target;
  paths?: string[];
  base?: string;
  start?: boolean;
  routine?: boolean;
  ticketless?: boolean;
  pr?: boolean;
  rewrite: boolean;
  lfs: boolean;
  submodules: boolean;
  tags?: string | true;
}

async function add(receiver: string, options: GrantFlags): Promise<void> {
  const { push, paths, uses, start, review, ticketless } = options;
  if (options.tool !== undefined) return addCallGrant(receiver, options.tool, options);
  if (!push || !paths)
    throw new WaybillError("bad_option", "give --push REMOTE:GLOB with --paths GLOB, or else --tool NAME");
  if (review && !start && !ticketless)
    throw new WaybillError(
      "bad_option",
      "--review goes with --start or --ticketless: by itself it would grant nothing",
    );
  if (review && options.routine)
    throw new WaybillError(
      "bad_option",
      "--review has a person review every push, and --routine only those that are flagged, so give one of them",
    );
  const fault = branchPatternFault(push.branch);
  if (fault) throw new WaybillError("bad_option", `--push: ${fault}`);
  const tags = options.tags === true ? "**" : options.tags;
  if (tags !== undefined && !ticketless)
    throw new WaybillError(
      "bad_option",
      "--tags goes with --ticketless; for work that you send, allow a tag with waybill send --tag GLOB",
    );
  const tagsFault = tags === undefined ? undefined : branchPatternFault(tags);
  if (tagsFault) throw new WaybillError("bad_option", `--tags: ${tagsFault}`);
  const answer = await grantPushes(connect(options, "human"), {
    ...options,
    tags,
    paths,
    pullRequests: options.pr,
    receiver,
    remote: push.remote,
    branches: push.branch,
  });
  if (answer.decision === "REJECT")
    return finishRefused(options, answer, { agent: receiver, remote: push.remote });
  finishAnswer(options, answer, () =>
    [
      `Granted as ${answer.id}: ${uses === 1 ? "one push" : `${uses} pushes`} by ${receiver} to ${push.remote}:${push.branch}, within ${paths.join(" ")}.`,
      review
        ? "Each is still staged for your review."
        : options.routine
          ? "Routine ones land with no review. One with a flag is staged for you, and a denial ends this."
          : `They land with no review${ticketless ? " on a branch that is its own, and are staged for you on any other" : ""}. Policy's review_paths still need a person.`,
      ...(options.rewrite
        ? ["A push may rewrite a branch that is its own. You review any deletion of one."]
        : []),
      ...describeSubmodules(answer.submodules),
      ...(tags === undefined ? [] : [`It may ask for tags that match ${tags}. You review each.`]),
      ...(options.pr
        ? [
            `It may read issues and pull requests. Opening or editing its own pull request counts as a push. You review each comment and merge.`,
          ]
        : []),
      ...(ticketless ? [`It needs no ticket. For its git settings: waybill token ${receiver}`] : []),
      ...(start ? ['It can begin work of its own with: waybill start "PURPOSE"'] : []),
    ]
      .map(printable)
      .join("\n"),
  );
}

async function list(options: ConnectionOptions): Promise<void> {
  const { grants } = await connect(options, "human", "agent").call("grants", {});
  const rows = grants.map((grant) => {
    const { id, state, receiver, remote, branches, paths, used, uses, expires_at, approver } = grant;
    const kind = [
      grant.ticketless ? "ticketless" : grant.start && "start",
      grant.review && "review",
      grant.rewrite && "rewrite",
      grant.pull_requests && "pr",
      grant.lfs && "lfs",
      grant.submodules && `submodules ${grant.submodules.join(" ")}`,
      grant.tags && `tags ${grant.tags}`,
      grant.routine && (grant.routine_ended ? "routine (ended)" : "routine"),
    ]
      .filter(Boolean)
      .join(", ");
    return [
      id,
      state,
      receiver,
      ...(isOfCalls(grant)
        ? [branches === "**" ? remote : branches, describeLimits(grant.limits) || "any arguments"]
        : [`${remote}:${branches}`, paths.join(" ")]),
      `${used}/${uses}`,
      expires_at.slice(0, 16),
      approver,
      kind,
    ].map(printable);
  });
  finish(options, { grants }, () =>
    rows.length > 0
      ? table([["ID", "STATE", "AGENT", "FOR", "WITHIN", "USED", "EXPIRES", "BY", ""], ...rows])
      : "There are no grants.",
  );
}

async function revoke(id: string, options: ConnectionOptions): Promise<void> {
  const answer = await connect(options, "human").call("revokeGrant", { id });
  finishAnswer(options, answer, () => `${printable(id)} is revoked. Nothing more lands under it.`);
}

export const spec: CommandSpec = {
  group: "person",
  summary: "allow an agent many pushes or calls with one signature, called a grant",
  examples: [
    "waybill grant builder --push 'origin:agent/**' --paths 'docs/**' --uses 20 --expires 7d",
    "waybill grant builder --push 'origin:agent/**' --paths '**' --start --review",
    "waybill grant builder --push 'origin:agent/**' --paths '**' --ticketless --review --uses 1000",
    "waybill grant builder --push 'origin:agent/**' --paths '**' --routine",
    "waybill grant builder --tool refund --where currency=eur --max amount=500 --uses 10",
    "waybill grant list",
    "waybill grant revoke g-0123456789ab",
  ],
  define(command) {
    const adding = command
      .command("add <agent>", { isDefault: true })
      .description("sign a grant (the word add can be left out)")
      .option(
        "--push <remote:glob>",
        "the remote, and a pattern for the branches that the agent may push to",
        targetArgument,
      )
      .option(
        "--paths <glob>",
        "a pattern for the files that a push may change; can be repeated",
        collectPaths,
      )
      .option("--uses <n>", "how many pushes or calls it allows", wholeNumber(1, 1_000_000), 20)
      .option("--expires <when>", "when it ends: a duration such as 7d, or a time", "7d")
      .option("--pr", "let the agent read issues and pull requests, and open and edit its own pull requests")
      .option("--start", "let the agent begin work of its own within these limits, with waybill start")
      .option("--ticketless", "let the agent fetch and push without being sent any work; includes --start");
    addPushOptions(adding)
      .option(
        "--tags [glob]",
        "with --ticketless: let the agent push tags that match this pattern, each of which a person reviews (default: any name)",
      )
      .option(
        "--routine",
        "skip the review only for routine pushes: those that the broker does not flag, to a branch that it created for the agent",
      )
      .option("--review", "with --start, --ticketless or --tool: a person still reviews every push or call")
      .option(
        "--base <branch>",
        "with --start or --ticketless: the branch that the work starts from (default: the remote's default branch)",
      );
    addBrokerOptions(addCallGrantOptions(adding)).action(add);
    addBrokerOptions(
      command.command("list").description("list the grants, and how much of each has been used"),
    ).action(list);
    addBrokerOptions(
      command.command("revoke <id>").description("end a grant, so that nothing more lands under it"),
    ).action(revoke);
  },
};
