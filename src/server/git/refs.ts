// A push may name several refs. Each is an effect of its own, with an answer of its own.
import type { Situation } from "../../api/next-steps.ts";
import type { EffectAnswer } from "../../api/views.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { HEADS, TAGS, ZERO_ID } from "../../connectors/git/refs.ts";
import type { PushCommand, PushRequest } from "../../connectors/git/serve/receive-pack.ts";
import { isTagName } from "../../connectors/git/tag-connector.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import type { Gateway, PushedRef } from "./gateway.ts";

/** Each costs an inspection, and perhaps a review. */
const MAX_REFS = 50;

/** The broker's own failure, which says nothing of what became of the refs. */
export interface FailedAnswer {
  decision: "FAILED";
  code: string;
  message: string;
}

/** One answer may be for all the refs of a push that could not be taken apart. */
export interface RefAnswer {
  refs: string[];
  answer: EffectAnswer | FailedAnswer;
  pushed?: PushedRef | undefined;
  situation?: Situation | undefined;
}

function readCommand({ ref, old, new: id }: PushCommand): PushedRef | Reason {
  if (ref.startsWith(HEADS)) return { branch: ref.slice(HEADS.length), commit: id, seen: old };
  if (!ref.startsWith(TAGS)) return reason("proposal_malformed", `${ref} is neither a branch nor a tag`);
  const tag = ref.slice(TAGS.length);
  if (!isTagName(tag)) return reason("bad_tag", `${tag} cannot name a tag`);
  if (id === ZERO_ID) return reason("tag_exists", `${tag} cannot be deleted through the broker`);
  if (old !== ZERO_ID)
    return reason("tag_exists", `the upstream has ${tag} already, and a tag is never moved`);
  return { tag, object: id };
}

function wholeFault({ commands, isAtomic }: PushRequest): Reason | undefined {
  const { length } = commands;
  if (length > MAX_REFS)
    return reason("proposal_malformed", `one push takes at most ${MAX_REFS} refs, and this has ${length}`);
  return isAtomic && length > 1
    ? reason("proposal_malformed", "each ref is decided by itself, so push them without --atomic")
    : undefined;
}

/** A deletion may free a name for a new branch, and a branch may bring the commit that a tag names. */
const turnOf = (command: PushCommand) => (command.ref.startsWith(TAGS) ? 2 : Number(command.new !== ZERO_ID));

export async function decideRefs(
  gateway: Gateway,
  push: PushRequest,
  failureOf: (error: unknown) => FailedAnswer,
): Promise<RefAnswer[]> {
  const { commands, options } = push;
  const refuse = (fault: Reason) => gateway.refuse("effect", fault);
  try {
    const fault = wholeFault(push);
    if (fault) throw new EffectRefusal(fault);
    const spooled = commands.length > 1 ? await gateway.spool(push.pack) : undefined;
    const pack = spooled
      ? { [Symbol.asyncIterator]: () => spooled.read()[Symbol.asyncIterator]() }
      : push.pack;
    const answers: RefAnswer[] = [];
    for (const command of commands.toSorted((a, b) => turnOf(a) - turnOf(b))) {
      const pushed = readCommand(command);
      const deciding = "code" in pushed ? refuse(pushed) : gateway.decideRef(pushed, { options, pack });
      answers.push({
        refs: [command.ref],
        pushed: "code" in pushed ? undefined : pushed,
        answer: await deciding.catch(failureOf),
      });
    }
    await spooled?.discard();
    return answers;
  } catch (error) {
    const answer =
      error instanceof EffectRefusal ? await refuse(error.reason).catch(failureOf) : failureOf(error);
    return [{ refs: commands.map(({ ref }) => ref), answer }];
  }
}
