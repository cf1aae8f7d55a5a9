import { entry } from "./entry.ts";

// biome-ignore format: a table reads best with a row to a line
export const GIT_REASONS = {
  non_fast_forward: entry("blocked", "receiver", "The branch has moved, or the commit does not build on its tip.", "Merge the branch's tip or rebase onto it, and push again."),
  behind_base: entry("blocked", "receiver", "The upstream takes the branch only once it has the base's newer workflow files.", "Merge the base, and push again."),
  not_own_branch: entry("blocked", "receiver", "Only a branch that the broker created for this agent can be rewritten or deleted, and never the default branch.", "Push to a new branch, or leave this one to a person."),
  rewrite_not_allowed: entry("blocked", "receiver", "Rewriting or deleting a branch needs a signed permission, which the handoff or its grant lacks.", "Do as the message says, or ask a person for a new `waybill send` or `waybill grant`, which carry it."),
  earlier_try_may_land: entry("conflicting", "receiver", "An earlier push was lost on its way, and would land if the branch came back to the tip that it expects.", "Push any other commit: `git commit --amend --no-edit` makes one. Leave a deletion until then, or to a person."),
  ref_name_taken: entry("blocked", "receiver", "Git cannot have this name beside one that the upstream has, as `a/b` beside `a`.", "Use another name. If the handoff names it, its sender must."),
  bad_tag: entry("invalid", "receiver", "The tag's name is not one that git allows, or the tag is not a plain tag of a commit.", "Make it again with `git tag NAME COMMIT`."),
  tag_exists: entry("blocked", "receiver", "A tag is only ever created: never moved, and never deleted.", "Use a new name, or leave it to a person."),
  tagged_commit_missing: entry("blocked", "receiver", "The commit that the tag names has not landed, and is not about to.", "Push the commit first, or both at once with `git push --follow-tags`."),
  no_change: entry("invalid", "receiver", "The push would change nothing.", "Commit, then push. If nothing needs doing, run `waybill complete KEY --no-change`."),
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
