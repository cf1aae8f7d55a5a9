import type { Status } from "../../../src/api/views.ts";
import type { Stage } from "../../../src/decide/core/operation.ts";
import { statusOf } from "../../../src/lifecycle/status.ts";
import type { Reason } from "../../../src/protocol/reasons.ts";
import type { Commit } from "./branch.ts";
import { KEY, Race, type Racer } from "./race.ts";

export interface Turn {
  who: string;
  did: string;
  /** The broker's, if it was asked. */
  answer?: { decision: string; reasons?: Reason[] };
}

export type Move = (race: Race) => Promise<Turn[]>;

const move =
  (who: string, did: string, act: (race: Race) => Promise<Turn["answer"]>): Move =>
  async (race) => [{ who, did, answer: await act(race) }];

const push = (racer: Racer, path: string) =>
  move(`Agent ${racer}`, `pushes a commit that changes ${path}`, (race) => race.push(racer, path));

const movesOf = (racer: Racer) => ({
  claim: move(`Agent ${racer}`, "claims the handoff", (race) => race.claim(racer)),
  push: push(racer, "src/cli.js"),
  stray: push(racer, ".github/workflows/ci.yml"),
});

export const MOVES = {
  send: move("The planner", "sends a signed handoff to the builder", (race) => race.send()),
  A: movesOf("A"),
  B: movesOf("B"),
  approve: move("The owner", "approves the staged commit, on this tip", (race) => race.approve()),
  checkAgain: move("The broker", "checks everything again", (race) => race.checkAgain()),
  perform: move("The broker", "pushes once, and reads the branch back", (race) => race.perform()),
  interfere: move("The owner", "pushes to the branch directly", async ({ branch }) => {
    branch.commits.push(branch.write("owner", "README.md"));
    return undefined;
  }),
};

const bothClaim: Move = async (race) =>
  (await Promise.all([MOVES.A.claim(race), MOVES.B.claim(race)])).flat();

export const OPENING =
  "A planner has sent one task, and by mistake two copies of the builder have picked it up. Neither holds a credential.";

/** Each step, and what it shows once it has run. */
// biome-ignore format: a table reads best with a row to a line
export const STORY: { title: string; move: Move; lesson: string }[] = [
  { title: "Both agents claim at once", move: bothClaim, lesson: "Both asked in the same instant. The ledger decides one command at a time, so one key gets one claim." },
  { title: "B pushes anyway", move: MOVES.B.push, lesson: "B ignored the refusal. It makes no difference: its only way to the branch is the broker, and it holds no claim." },
  { title: "A strays out of scope", move: MOVES.A.stray, lesson: "Holding the claim is not enough. The handoff gave A only src/**, and the broker looks at the paths itself." },
  { title: "A pushes its work", move: MOVES.A.push, lesson: "This one is in scope. The broker keeps it and waits for a person. The branch has not moved." },
  { title: "The owner approves", move: MOVES.approve, lesson: "The owner's signature names this commit and this tip. It is good for nothing else." },
  { title: "The broker checks again", move: MOVES.checkAgain, lesson: "Claim, policy, approval and tip still hold. The broker records its intent first, so that a crash cannot cause a second push." },
  { title: "The broker pushes", move: MOVES.perform, lesson: "The broker pushed, and believed it only once it had read the branch back. The work is verified." },
  { title: "B tries once more", move: MOVES.B.claim, lesson: "The key is spent for good. Two agents, one commit, and a signed receipt for every decision." },
];

/** How things stand after a move. */
export interface Scene {
  status: Status;
  holder: Racer | undefined;
  stage: Stage | undefined;
  hasIntent: boolean;
  commits: Commit[];
  receipts: string[];
}

export async function sceneOf(race: Race): Promise<Scene> {
  const { history, stages, intent } = await race.operation();
  return {
    status: statusOf(KEY, history, race.ledger.now()),
    holder: await race.holder(),
    stage: stages?.[0],
    hasIntent: intent !== undefined,
    commits: [...race.branch.commits],
    receipts: await race.receipts(),
  };
}

/** An agent may try anything. The owner and the broker need something to act on. */
export function isPossible(move: Move, { stage, hasIntent }: Scene): boolean {
  if (move === MOVES.perform) return hasIntent;
  return move === MOVES.approve || move === MOVES.checkAgain ? stage !== undefined && !hasIntent : true;
}

/** The chain that the whole story leaves behind. */
export async function storyReceipts(): Promise<string[]> {
  const race = await Race.open();
  for (const each of [MOVES.send, ...STORY.map(({ move }) => move)]) await each(race);
  return race.receipts();
}
