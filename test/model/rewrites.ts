// Rewrites, deletions and tags: what agents try, and what the oracle demands of one that goes ahead.
import { DEFAULT_BRANCH, DELETION, NO_BRANCH } from "./target.ts";

export const isReplacing = ({ rewrite, commit }) => rewrite !== undefined || commit === DELETION;

/** An amendment, a step back, the return of an earlier tip, or a deletion. */
export function replacementOn(world, branch) {
  const { random, target } = world;
  const [, parent = NO_BRANCH] = target.beyond(target.tip(branch), NO_BRANCH);
  const former = target.moves.filter((move) => move.branch === branch).slice(-3);
  const how = world.choose({ amend: 4, stepBack: 3, bringBack: 2, deleteBranch: 2 });
  if (how === "amend") return target.commit(parent, "src/main.ts");
  const tip = { stepBack: parent, bringBack: random.pick(former)?.from }[how] ?? NO_BRANCH;
  return tip === NO_BRANCH ? DELETION : tip;
}

/** A commit for a tag: one that has landed, or one that is staged. */
export function commitToTag({ random, target, oracle }, agent) {
  const works = [...oracle.works.values()].filter(({ packet }) => packet.handoff.to === agent);
  const staged = works.flatMap(({ stages }) => [...stages.values()]).filter(({ branch }) => branch);
  const { commit } =
    random.pick(
      random.chance(0.5) && staged.length > 0 ? staged : target.landings.slice(-3).map(({ pins }) => pins),
    ) ?? {};
  return commit && commit !== DELETION ? commit : target.commit(NO_BRANCH, "src/main.ts");
}

/** Why this may not be sent, whoever has approved it. */
export function refFault({ target, creators }, work, { params }, pins) {
  const { branch, commit, expected_old, rewrite, tag } = pins;
  if (tag) {
    if (!tag.startsWith(params.tags.slice(0, -1))) return "the tag is not in the plan";
    return target.isUpstream(commit, { ever: true }) ? undefined : "the tag's commit has not landed";
  }
  if (!isReplacing(pins))
    return branch && !target.holds(commit, expected_old) ? "it does not build on the tip" : undefined;
  if (!params[rewrite ? "rewrite" : "delete"]) return "nobody signed that it may drop commits";
  const isOwn = branch !== DEFAULT_BRANCH && creators.get(branch) === work.packet.handoff.to;
  return isOwn ? undefined : "it drops commits from a branch that is not its own";
}

/** A tag, a deletion, and the loss of a commit that this agent did not push. */
export function needsEyes({ target }, work, pins) {
  if (pins.tag || pins.commit === DELETION) return true;
  const own = target.landings.filter(
    (each) => each.pins.branch === pins.branch && each.agent === work.packet.handoff.to,
  );
  const pushed = own.flatMap((each) => target.beyond(each.pins.commit, each.pins.expected_old));
  return pins.rewrite && target.beyond(pins.expected_old, pins.commit).some((id) => !pushed.includes(id));
}
