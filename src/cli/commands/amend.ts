import { pushOf, tagsOf } from "../../api/brief.ts";
import { describeSubmodules, submodulesIn } from "../../api/submodules.ts";
import type { Brief } from "../../api/views.ts";
import { type Amendment, amendHandoff } from "../../client/amend.ts";
import { printable } from "../../protocol/printable.ts";
import { isText } from "../../protocol/values.ts";
import { describeBrief, finishAnswer } from "../answers.ts";
import { collect, wholeNumber } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, claimTokenFor, connect } from "../connect.ts";
import { collectPaths } from "../path-option.ts";
import { readTags } from "../tag-option.ts";

interface AmendFlags
  extends ConnectionOptions,
    Pick<Amendment, "base" | "paths" | "addPaths" | "pushes" | "expires" | "rewrite" | "lfs" | "submodules"> {
  after?: string[] | false;
  input?: string[];
  pr?: boolean;
  tag?: string[];
}

function remoteOf(brief: Brief | undefined): string | undefined {
  const remote = brief && (pushOf(brief) ?? tagsOf(brief)[0])?.params.remote;
  return isText(remote) ? remote : undefined;
}

/** The plan's rows do not show these, so the signer is told how each that they named now stands. */
function describePowers(brief: Brief | undefined, { rewrite, lfs, submodules }: AmendFlags): string[] {
  const params = (brief && pushOf(brief)?.params) ?? {};
  const may = (power: unknown) => (power === true ? "may" : "may not");
  const [fetching = "It may fetch no submodule."] = describeSubmodules(submodulesIn(params));
  return [
    rewrite !== undefined &&
      `A push ${may(params.rewrite)} rewrite or delete a branch that is its agent's own.`,
    lfs !== undefined && `A push ${may(params.lfs)} add files through Git LFS.`,
    submodules !== undefined && printable(fetching),
  ].flatMap((line) => line || []);
}

async function amend(key: string, options: AmendFlags): Promise<void> {
  const client = connect(options, "human", "agent");
  const { base, paths, addPaths, pushes, expires, after, input: inputs } = options;
  const { parent, brief: before } = await client.call("show", { key });
  const claimToken = parent === undefined ? undefined : claimTokenFor(client, parent);
  const answer = await amendHandoff(client, key, {
    base,
    paths,
    addPaths,
    pushes,
    expires,
    after: after === false ? [] : after,
    inputs,
    rewrite: options.rewrite,
    tags: readTags(options.tag, remoteOf(before)),
    lfs: options.lfs,
    submodules: options.submodules,
    pullRequest: options.pr,
    claimToken,
  });
  const { brief } = await client.call("show", { key });
  finishAnswer(options, answer, ({ decision }) => {
    const headline =
      decision === "UNCHANGED"
        ? "has these terms already"
        : "is amended, and its earlier approvals have lapsed";
    const isStaged = ({ state }: { state: string }) => state === "staged";
    const wasDropped = before?.effects.some(isStaged) && base !== undefined && !brief?.effects.some(isStaged);
    const dropped = wasDropped
      ? "\nWhat was staged against the old base is dropped, so the agent pushes again."
      : "";
    const terms = `${printable(key)} ${headline}:\n${brief ? describeBrief(brief) : ""}${dropped}`;
    return [terms, ...describePowers(brief, options)].join("\n");
  });
}

export const spec: CommandSpec = {
  group: "person",
  summary: "change the terms of work that you sent; the agent carries on with it",
  examples: [
    "waybill amend version-flag --add-paths README.md",
    "waybill amend version-flag --pushes 3 --expires 2d",
  ],
  define(command) {
    command
      .argument("<key>")
      .option("--paths <glob>", "replace the paths that the agent may change; can be repeated", collectPaths)
      .option(
        "--add-paths <glob>",
        "add to the paths that the agent may change; can be repeated",
        collectPaths,
      )
      .option(
        "--base <branch>",
        "change the base branch of the pushes and pull request that are still to come",
      )
      .option(
        "--pushes <n>",
        "the number of pushes allowed in all, counting those that have landed",
        wholeNumber(1, 100),
      )
      .option(
        "--pr",
        "open a pull request for the branch, even if it has been pushed already, and follow it until it is merged",
      )
      .option(
        "--tag <glob>",
        "allow one tag whose name matches this pattern, which a person reviews; can be repeated",
        collect,
      )
      .option("--rewrite", "let the agent force-push to, and delete, a branch that the broker created for it")
      .option("--no-rewrite", "do not let the agent force-push to a branch or delete one")
      .option("--lfs", "let the agent add files through Git LFS")
      .option("--no-lfs", "do not let the agent add files through Git LFS")
      .option(
        "--submodules",
        "let the agent fetch the base branch's present submodules, if they are remotes of the broker",
      )
      .option("--no-submodules", "do not let the agent fetch submodules")
      .option("--expires <when>", "when the work expires: a duration from now, such as 2d, or a time")
      .option(
        "--after <key>",
        "replace the list of work that must complete before this lands; can be repeated",
        (key, earlier: string[] | undefined) => collect(key, earlier || []),
      )
      .option("--no-after", "stop waiting for any other work")
      .option(
        "--input <path>",
        "accept this file as it is on the base branch now, and refuse a push if it changes there; can be repeated",
        collect,
      );
    addBrokerOptions(command).action(amend);
  },
};
