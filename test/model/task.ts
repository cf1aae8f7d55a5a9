import { FLAG_RULES } from "../../src/api/routine.ts";
import { DAY } from "../../src/protocol/time.ts";
import * as act from "./acts.ts";
import { FLAGGED_FILE, PASSKEY, prose, REVIEW_FILE } from "./cast.ts";
import { isHeld, receiverOf, tokenFor } from "./choices.ts";
import { grant } from "./grants.ts";
import { isTicketless } from "./ticketless.ts";

export function canBeLed(work) {
  const { scope, depends_on } = work.packet.handoff;
  const hasPushesLeft = isTicketless(work) || act.pushesOf(work).length > work.executed.size + 1;
  return isHeld(work) && !work.open && hasPushesLeft && !depends_on && scope.owned_paths[0] !== "docs/**";
}

/** A task as a person leads it: one approval and a routine grant, and then more pushes. Chance alone seldom gets this far. */
export async function leadTask(world, work) {
  const { random, target } = world;
  const signer = random.pick([PASSKEY, world.signer("owner"), world.signer("reviewer")]);
  const push = (path) =>
    act.push(world, work, tokenFor(world, work), target.commit(target.tip(act.branchOf(work)), path));
  const landed = work.executed.size;
  await push("src/main.ts");
  const uses = random.between(1, 3);
  const isWide = random.chance(0.3);
  if (isWide)
    await grant(world, world.signer("owner"), { receiver: receiverOf(work), uses, routine: FLAG_RULES });
  await act.reviewAndApprove(
    world,
    work,
    signer,
    isWide ? {} : { routine: { uses, expiresAt: Date.now() + DAY } },
  );
  if (work.executed.size === landed) return;
  if (random.chance(0.3)) {
    await world.call("owner", "deny", { key: work.key, text: prose("why not") });
    await push("src/main.ts");
    await act.reviewAndApprove(world, work, signer);
  }
  for (let left = 2; left > 0; left--)
    await push(random.pick(["src/main.ts", "src/main.ts", FLAGGED_FILE, FLAGGED_FILE, REVIEW_FILE]));
}
