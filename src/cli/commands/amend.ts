import { type Amendment, amendHandoff } from "../../client/amend.ts";
import { printable } from "../../protocol/printable.ts";
import { describeBrief, finishAnswer } from "../answers.ts";
import { collect, wholeNumber } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, claimTokenFor, connect } from "../connect.ts";
import { collectPaths } from "../path-option.ts";

interface AmendFlags
  extends ConnectionOptions,
    Pick<Amendment, "base" | "paths" | "addPaths" | "pushes" | "expires" | "lfs" | "submodules"> {
  after?: string[] | false;
  input?: string[];
  pr?: boolean;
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
    return `${printable(key)} ${headline}:\n${brief ? describeBrief(brief) : ""}${dropped}`;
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
