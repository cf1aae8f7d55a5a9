import type { Command } from "commander";

/** What a handoff or a grant allows its pushes by default, and how to leave each out. */
export function addPushOptions(command: Command): Command {
  return command
    .option("--no-lfs", "allow no new file in Git LFS")
    .option(
      "--no-submodules",
      "let it fetch no submodule (default: those of the base that are remotes of the broker)",
    )
    .option("--no-rewrite", "allow no forced push to the agent's own branch, and no deletion of it");
}
