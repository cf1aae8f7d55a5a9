// A new tag, held against the live upstream.
import { createReadStream } from "node:fs";
import type { Flag } from "../../../api/review.ts";
import type { SendResult } from "../../connector.ts";
import { watchDeadline } from "../../deadline.ts";
import type { Mirror } from "../cache/mirror.ts";
import { HEADS, isObjectId, nameClashIn, type Refs, shortId, TAGS } from "../refs.ts";
import { refuse, toRefusal } from "../refusal.ts";
import type { GitLimits, TagInspection, TagTarget } from "../remote-types.ts";
import { type Repository, toLines } from "../repository.ts";
import { explainRejection, isHostTrouble } from "../upstream/rejection.ts";
import { assertNotStopped, type StopCheck, type Upstream, unknown } from "../upstream/upstream.ts";
import { packTooLarge } from "./intake.ts";
import { type RebuiltPack, rebuildPack } from "./rebuilt-pack.ts";
import { headersOf } from "./review.ts";
import { scanCommits } from "./scan.ts";

/** A review shows the whole of it. */
const MAX_TAG_BYTES = 2 ** 20;
const TAG_HEADER = /^object (\w{40})\ntype (\w+)\ntag (.*)\n/;

const tagExists = (tag: string, id: string) =>
  refuse("tag_exists", `the upstream has ${tag} already, at ${shortId(id)}, and a tag is never moved`);

function assertNameIsFree(refs: Refs, { tag, object }: TagTarget): void {
  const present = refs.ids.get(TAGS + tag);
  if (present === object) throw refuse("no_change", `the upstream has this tag ${tag} already`);
  if (present) throw tagExists(tag, present);
  // Git takes the tag wherever a name could mean either.
  if (refs.ids.has(HEADS + tag)) throw refuse("ref_name_taken", `${tag} is the name of a branch`);
  const clash = nameClashIn(refs, TAGS, tag);
  if (clash) throw clash;
}

/** The commit that it names, and for an annotated tag its text. */
async function readTag(repository: Repository, { tag, object }: TagTarget) {
  const [found] = isObjectId(object) ? await repository.describe([object]) : [];
  if (!found || found.type === "missing")
    throw refuse("commit_unavailable", `neither the push nor the upstream holds ${shortId(object)}`);
  if (found.type === "commit") return { commit: object, text: null };
  if (found.size > MAX_TAG_BYTES) throw refuse("pack_too_large", "a tag's message is limited to 1 MiB");
  const text = found.type === "tag" ? await repository.run(["cat-file", "tag", object]) : "";
  const [header = "", commit = "", type, name] = TAG_HEADER.exec(text) ?? [];
  if (type !== "commit") throw refuse("bad_tag", `${tag} does not point straight at a commit`);
  if (name !== tag) throw refuse("bad_tag", `${tag} was made under another name, ${name}`);
  return { commit, text: text.slice(header.length) };
}

/** The first of these commits that is here, and has `commit` at or under it. */
async function firstHolding(repository: Repository, commit: string, tips: readonly string[]) {
  for (const { id, type } of await repository.describe(tips))
    if (type === "commit" && (await repository.isAncestor(commit, id))) return id;
  return undefined;
}

export async function inspectTag(
  around: { upstream: Upstream; mirror: Mirror; limits: GitLimits },
  repository: Repository,
  target: TagTarget,
): Promise<TagInspection> {
  const { mirror, limits } = around;
  const { tag, object } = target;
  const refs = await mirror.sync();
  assertNameIsFree(refs, target);
  const { commit, text } = await readTag(repository, target);
  const upstream = [...new Set(refs.ids.values())].map((id) => `^${id}`);
  const unlanded = await repository.run(
    ["rev-list", "--max-count=1", "--stdin"],
    toLines([commit, ...upstream]),
  );
  const comesWith = unlanded ? await firstHolding(repository, commit, target.stagedCommits) : undefined;
  if (unlanded && !comesWith) {
    const lack = `${shortId(commit)}, which ${tag} names, is neither upstream nor in a staged push`;
    throw refuse("tagged_commit_missing", lack);
  }
  // Until the commit has landed, the pack holds it too, so that the tag can be inspected again. That one is never sent.
  const revisions = comesWith ? [object, comesWith, ...upstream] : [object, `^${commit}`];
  const pack = await rebuildPack(repository, revisions, new AbortController().signal);
  if (pack.bytes > limits.packBytes) throw packTooLarge(limits);
  const isScanned = text !== null && target.scanForSecrets;
  const secrets = isScanned ? await scanCommits(repository, [object], [], target.agent) : undefined;
  const flags: Flag[] = [
    { name: "tag", message: `creates the tag ${tag}, which may start a release`, needs_person: true },
  ];
  if (secrets?.doubtful.length)
    flags.push({ name: "doubtful_secret", message: "may hold a secret in its message", needs_person: true });
  return {
    commit,
    comesWith,
    flags,
    findings: (secrets?.certain ?? []).map((finding) => ({ ...finding, path: "(the tag's message)" })),
    payload: () => createReadStream(pack.file),
    async review() {
      const [header] = await headersOf(repository, [commit]);
      const listing = ["for-each-ref", "--format=%(refname:lstrip=2)", "--contains", commit, HEADS];
      const branches = comesWith ? [] : (await mirror.run(listing)).split("\n").filter(Boolean);
      const isOnDefault = branches.some((branch) => branch === refs.defaultBranch);
      return {
        text,
        subject: header?.message.split("\n", 1)[0] ?? "",
        branches: isOnDefault ? [String(refs.defaultBranch)] : branches.slice(0, 10),
        place: comesWith ? "staged" : isOnDefault ? "default_branch" : "elsewhere",
      };
    },
    send: async (deadline, isStopped) =>
      comesWith
        ? {
            outcome: "refused",
            reason: refuse("push_failed", `${shortId(commit)} has not landed yet`).reason,
          }
        : createTag(around.upstream, repository, target, pack, deadline, isStopped),
  };
}

/** A compare-and-swap on there being no such tag. */
async function createTag(
  upstream: Upstream,
  repository: Repository,
  { tag, object }: TagTarget,
  pack: RebuiltPack,
  deadline: number,
  isStopped: StopCheck,
): Promise<SendResult> {
  const ref = TAGS + tag;
  const isLate = watchDeadline(deadline);
  const result = await assertNotStopped(isStopped)
    .then(() => upstream.push({ ref, old: null, commit: object, repository, pack, isLate }))
    .catch((error): SendResult => {
      const { reason, retryAfterMs } = toRefusal(error, "push_failed");
      return { outcome: "refused", reason, retryAfterMs };
    });
  if (result.outcome !== "refused" || result.reason.state !== "blocked") return result;
  const refs = await upstream.list([ref]).catch(() => undefined);
  if (!refs && isHostTrouble(result.reason)) return unknown(result.reason.message);
  const present = refs?.ids.get(ref);
  if (present === object) return unknown("the upstream had this tag before the push");
  if (present) return { outcome: "refused", reason: tagExists(tag, present).reason };
  return {
    ...result,
    reason: explainRejection(result.reason, { paths: [], base: null, isBehindBase: false }),
  };
}
