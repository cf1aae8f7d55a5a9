import { entry } from "./entry.ts";

// biome-ignore format: a table reads best with a row to a line
export const GIT_REASONS = {
  non_fast_forward: entry("blocked", "receiver", "The branch has moved, or the commit does not build on its tip.", "Merge the branch's tip or rebase onto it, and push again."),
  behind_base: entry("blocked", "receiver", "The upstream takes the branch only once it has the base's newer workflow files.", "Merge the base, and push again."),
  no_change: entry("invalid", "receiver", "The push holds no new commit.", "Commit, then push. If nothing needs doing, run `waybill complete KEY --no-change`."),
  base_missing: entry("invalid", "sender", "The upstream has no branch of the base's name.", "Send the work again with a `--base` that exists."),
  unrelated_history: entry("blocked", "receiver", "The commit shares no history with the base.", "Start from the base, and redo the commits there."),
  too_many_commits: entry("blocked", "receiver", "The push holds more new commits than the limit.", "Squash them, or push fewer at a time."),
  too_many_paths: entry("blocked", "receiver", "The push touches more paths than the limit.", "Split the work into smaller pushes."),
  pack_too_large: entry("invalid", "receiver", "The push is over the size limit, packed or unpacked.", "Take the large files out of every new commit."),
  pack_invalid: entry("invalid", "receiver", "The push is cut short, damaged, or holds an object that git finds unsound.", "Run `git fsck`, correct what it names, and push again."),
  commit_unavailable: entry("incomplete", "receiver", "The push needs an object that neither it nor the upstream holds.", "Run `git fetch --prune`, with `--unshallow` in a shallow clone, and push again."),
  lfs_unsupported: entry("blocked", "receiver", "A commit adds a Git LFS pointer, whose content the broker cannot carry.", "Commit the file itself, or leave it for a person to push."),
  object_format_unsupported: entry("blocked", "operator", "The repository names its objects by SHA-256.", "Use a SHA-1 repository."),
  remote_unreachable: entry("retryable", "operator", "The upstream could not be read, so nothing was sent.", "Correct the address, network or certificate that the message names, then try again."),
  broker_credentials_missing: entry("retryable", "operator", "The broker's credential is absent, or the upstream does not take it.", "Give it a working one: `waybill remote set NAME --credential-file FILE`. The claim stays usable."),
  push_rejected: entry("blocked", "operator", "The upstream refused the push.", "Act on the upstream's reason, which is in the message. The claim stays usable."),
  push_failed: entry("retryable", "receiver", "The push could not start, or the upstream put it off. The branch has not moved.", "Push again. What is staged is tried again by itself."),
  git_failed: entry("retryable", "operator", "Git failed on the broker, so the push could not be judged.", "Try again. If it lasts, check the broker's disk; its git cache is safe to delete."),
};
