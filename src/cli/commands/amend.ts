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
  summary: "change a handoff's terms, keeping its claim and what is done",
  examples: [
    "waybill amend version-flag --add-paths README.md",
    "waybill amend version-flag --pushes 3 --expires 2d",
  ],
  define(command) {
    command
      .argument("<key>")
      .option("--paths <glob>", "the paths, in place of the present ones; repeats", collectPaths)
      .option("--add-paths <glob>", "paths beside the present ones; repeats", collectPaths)
      .option("--base <branch>", "the base of the pushes and the pull request that are still to come")
      .option("--pushes <n>", "pushes in all, counting those that are done", wholeNumber(1, 100))
      .option(
        "--pr",
        "add a pull request for the branch, even once that is pushed, and follow it until it is merged",
      )
      .option("--tag <glob>", "add one tag with such a name, as send --tag plans it; repeats", collect)
      .option("--rewrite", "allow a forced push to the agent's own branch, and its deletion")
      .option("--no-rewrite", "allow neither")
      .option("--lfs", "allow new files in Git LFS")
      .option("--no-lfs", "allow none")
      .option("--submodules", "let it fetch the remotes that the base names as submodules now")
      .option("--no-submodules", "let it fetch none")
      .option("--expires <when>", "a duration from now, or a time")
      .option(
        "--after <key>",
        "the dependencies, in place of the present ones; repeats",
        (key, earlier: string[] | undefined) => collect(key, earlier || []),
      )
      .option("--no-after", "drop every dependency")
      .option("--input <path>", "pin a file of the repository as it is on the base now; repeats", collect);
    addBrokerOptions(command).action(amend);
  },
};
