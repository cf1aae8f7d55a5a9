import type { Command } from "commander";

/** What a handoff or a grant allows its pushes by default, and how to leave each out. */
export function addPushOptions(command: Command): Command {
  return command
    .option("--no-lfs", "do not let the agent add files through Git LFS")
    .option(
      "--no-submodules",
      "do not let the agent fetch submodules (by default it may fetch those of the base branch that are remotes of the broker)",
    )
    .option(
      "--no-rewrite",
      "do not let the agent force-push to, or delete, a branch that the broker created for it",
    );
}
