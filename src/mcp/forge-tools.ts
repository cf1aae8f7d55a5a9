import * as z from "zod/mini";
import { type ForgeScope, MERGE_METHODS } from "../api/forge.ts";
import {
  describeChecks,
  describeForgeAnswer,
  describeIssue,
  describeIssues,
  describeLogs,
  describeVerdict,
  hasFailed,
  QUOTING,
} from "../api/forge-wording.ts";
import { resultOf } from "../api/result.ts";
import type { EffectAnswer, RefusalAnswer } from "../api/views.ts";
import { quoted } from "../api/wording.ts";
import { currentPullRequest, type ForgePlace } from "../client/forge-place.ts";
import { reviewUrlOf } from "../client/review-link.ts";
import { printable } from "../protocol/printable.ts";
import { keySchema } from "../protocol/scalars.ts";
import { described, type HeldClaim, optional } from "./common-tools.ts";
import { linesOf } from "./plan.ts";
import { type Desk, type Reply, refusalReply, type Tool, tool } from "./tool.ts";

/** What a model's context can spare for one answer. */
const LONGEST_TEXT = 60_000;

export interface ForgeDesk extends Desk {
  /** The broker's address, as the agent reaches it. */
  url: string;
  /** The agent's checkout, for a desk that is beside it. */
  place?(needsBranch: boolean): Promise<ForgePlace> | undefined;
}

type Named = ForgeScope & { number?: number | undefined; branch?: string | undefined };

async function scoped<Input extends Named>(
  desk: ForgeDesk,
  input: Input,
  isAboutOne = false,
): Promise<Input> {
  const needsBranch = isAboutOne && input.number === undefined && input.branch === undefined;
  const place = input.key === undefined ? await desk.place?.(needsBranch) : undefined;
  const { key = place?.scope.key, remote = place?.scope.remote } = input;
  const claim_token = key === undefined ? undefined : desk.tokenFor({ ...input, key });
  return { ...input, ...(place && needsBranch && currentPullRequest(place)), key, remote, claim_token };
}

function reading<Found extends { decision: "FOUND"; unread?: string[] }>(
  answer: Found | RefusalAnswer,
  describe: (found: Found) => string,
): Reply {
  if (answer.decision === "REJECT") return refusalReply(answer);
  const whole = describe(answer);
  const cut =
    whole.length > LONGEST_TEXT &&
    "The rest is left out for its length. The waybill command prints all of it.";
  const text = linesOf(
    whole.slice(0, LONGEST_TEXT).toWellFormed(),
    cut,
    ...(answer.unread ?? []).map(printable),
  );
  return { decision: "OK", text };
}

async function effect(desk: ForgeDesk, answer: EffectAnswer): Promise<Reply> {
  if (answer.decision === "REJECT") return refusalReply(answer);
  const { decision, key } = answer;
  const review = await reviewUrlOf(answer, desk.url, () => desk.call("whoami", {}));
  return { decision, result: resultOf(answer), key, text: describeForgeAnswer(answer, review) };
}

const quoting = (text: string, ifNone: string) => (text ? `${QUOTING}\n${quoted(text)}` : ifNone);

/** `holder` has the field for a claim token, where the caller brings it. */
export function forgeTools({ key: _, ...holder }: HeldClaim): Tool<ForgeDesk>[] {
  const scope = {
    ...(holder as Required<typeof holder>),
    key: optional(keySchema, "The handoff that you hold, if you hold one"),
    remote: optional(z.string(), "Only if you work in several repositories"),
  };
  const [text, maybeText, flag] = [z.string(), z.optional(z.string()), z.optional(z.boolean())];
  const number = z.int().check(z.gte(1));
  const one = { ...scope, number: optional(number, "By default, that of your branch"), branch: maybeText };
  const listing = {
    ...scope,
    limit: z.optional(number),
    author: maybeText,
    labels: z.optional(z.array(text)),
  };
  const isReadOnly = true;

  async function checks(
    desk: ForgeDesk,
    input: Named & { run?: number | undefined },
    logs?: "failed" | "all",
  ) {
    const asked = await scoped(desk, input, input.run === undefined);
    return reading(await desk.call("checks", { ...asked, logs }), (found) => {
      const logged = found.checks.filter((check) => logs === "all" || (logs && hasFailed(check)));
      const rest = found.checks.filter((check) => !logged.includes(check));
      return linesOf(
        describeVerdict(found),
        quoting(describeChecks(rest), ""),
        logged.length > 0 && describeLogs(logged),
      );
    });
  }

  return [
    tool({
      name: "issue_view",
      description: "Read an issue of this repository.",
      isReadOnly,
      input: z.strictObject({ ...scope, number, comments: flag }),
      run: async (desk: ForgeDesk, input) =>
        reading(await desk.call("issue", await scoped(desk, input)), (found) =>
          describeIssue(found.issue, found.comments),
        ),
    }),
    tool({
      name: "issue_list",
      description: "List this repository's issues, newest first.",
      isReadOnly,
      input: z.strictObject({ ...listing, state: z.optional(z.enum(["open", "closed", "all"])) }),
      run: async (desk: ForgeDesk, input) =>
        reading(await desk.call("issues", await scoped(desk, input)), ({ issues }) =>
          quoting(describeIssues(issues), "No issues match."),
        ),
    }),
    tool({
      name: "issue_comment",
      description: "Propose a comment on an issue. A person approves it.",
      input: z.strictObject({ ...scope, number, body: text }),
      run: async (desk: ForgeDesk, input) =>
        effect(desk, await desk.call("comment", await scoped(desk, input))),
    }),
    tool({
      name: "pr_create",
      description:
        "Propose a pull request from your branch. Push first, and do not wait: it joins the review of a staged push.",
      input: z.strictObject({
        ...scope,
        title: text,
        body: maybeText,
        branch: maybeText,
        base: maybeText,
        draft: flag,
      }),
      run: async (desk: ForgeDesk, input) =>
        effect(desk, await desk.call("openPullRequest", await scoped(desk, input, true))),
    }),
    tool({
      name: "pr_view",
      description: "Read a pull request, and with comments its reviews too.",
      isReadOnly,
      input: z.strictObject({ ...one, comments: flag }),
      run: async (desk: ForgeDesk, input) =>
        reading(await desk.call("pullRequest", await scoped(desk, input, true)), (found) =>
          describeIssue(found.pull_request, found.comments),
        ),
    }),
    tool({
      name: "pr_list",
      description: "List this repository's pull requests, newest first.",
      isReadOnly,
      input: z.strictObject({
        ...listing,
        state: z.optional(z.enum(["open", "closed", "merged", "all"])),
        branch: maybeText,
        base: maybeText,
      }),
      run: async (desk: ForgeDesk, input) =>
        reading(await desk.call("pullRequests", await scoped(desk, input)), ({ pull_requests }) =>
          quoting(describeIssues(pull_requests), "No pull requests match."),
        ),
    }),
    tool({
      name: "pr_diff",
      description: "Read a pull request's diff. For its commits: git fetch origin pull/NUMBER/head",
      isReadOnly,
      input: z.strictObject(one),
      run: async (desk: ForgeDesk, input) =>
        reading(await desk.call("pullRequestDiff", await scoped(desk, input, true)), ({ diff }) =>
          quoting(diff.slice(0, LONGEST_TEXT), "It changes nothing."),
        ),
    }),
    tool({
      name: "pr_checks",
      description: "Say whether a pull request's checks have passed.",
      isReadOnly,
      input: z.strictObject(one),
      run: (desk: ForgeDesk, input) => checks(desk, input),
    }),
    tool({
      name: "pr_edit",
      description:
        "Propose to change a pull request's title, body or base. `draft: false`, alone, marks it as ready.",
      input: z.strictObject({
        ...one,
        title: maybeText,
        body: maybeText,
        base: maybeText,
        draft: z.optional(z.boolean()),
      }),
      run: async (desk: ForgeDesk, input) =>
        effect(desk, await desk.call("editPullRequest", await scoped(desk, input, true))),
    }),
    tool({
      name: "pr_comment",
      description: "Propose a comment on a pull request. A person approves it.",
      input: z.strictObject({ ...one, body: text }),
      run: async (desk: ForgeDesk, input) =>
        effect(desk, await desk.call("comment", await scoped(desk, input, true))),
    }),
    tool({
      name: "pr_merge",
      description: "Propose to merge a pull request as it is now. A person approves it.",
      input: z.strictObject({
        ...one,
        method: described(z.enum(MERGE_METHODS), "How its commits go onto the base"),
        title: optional(text, "Of the commit that it makes"),
        body: maybeText,
      }),
      run: async (desk: ForgeDesk, input) =>
        effect(desk, await desk.call("mergePullRequest", await scoped(desk, input, true))),
    }),
    tool({
      name: "ci_view",
      description: "Read the checks of a pull request, a branch or a run, with the ends of their logs.",
      isReadOnly,
      input: z.strictObject({
        ...one,
        run: z.optional(number),
        logs: optional(z.enum(["failed", "all"]), "By default, failed"),
      }),
      run: (desk: ForgeDesk, input) => checks(desk, input, input.logs ?? "failed"),
    }),
  ];
}
