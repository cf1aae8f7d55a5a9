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
  claim: move(`Agent ${racer}`, "claims the task", (race) => race.claim(racer)),
  push: push(racer, "src/cli.js"),
  stray: push(racer, ".github/workflows/ci.yml"),
});

export const MOVES = {
  send: move("The planner", "sends a signed task to the builder agent", (race) => race.send()),
  A: movesOf("A"),
  B: movesOf("B"),
  approve: move("The owner", "approves the commit that waits for review", (race) => race.approve()),
  checkAgain: move("The broker", "checks everything again", (race) => race.checkAgain()),
  perform: move("The broker", "tries the approved push, and looks at the branch", (race) => race.perform()),
  interfere: move("The owner", "pushes to the branch directly", async ({ branch }) => {
    branch.commits.push(branch.write("owner", "README.md"));
    return undefined;
  }),
};

const bothClaim: Move = async (race) =>
  (await Promise.all([MOVES.A.claim(race), MOVES.B.claim(race)])).flat();

export const OPENING =
  "A planner has sent one task to an agent called the builder. By mistake, two copies of that agent are running: A and B. An agent must claim a task before it may work on it.";

/** Each step, and what it shows once it has run. */
// biome-ignore format: a table reads best with a row to a line
export const STORY: { title: string; move: Move; lesson: string }[] = [
  { title: "Both agents claim at once", move: bothClaim, lesson: "Both agents asked at the same instant. The broker decides one request at a time, so only A got the claim." },
  { title: "B pushes anyway", move: MOVES.B.push, lesson: "B ignored the refusal and pushed. Its only way to the branch is through the broker, which refused because B has no claim." },
  { title: "A changes the wrong file", move: MOVES.A.stray, lesson: "A has the claim, but the task allows changes under src/ only. The broker saw which file the commit changes, and refused." },
  { title: "A pushes its work", move: MOVES.A.push, lesson: "This commit stays within src/. The broker keeps it until a person has reviewed it, so the branch has not moved yet." },
  { title: "The owner approves", move: MOVES.approve, lesson: "The owner signed an approval of this one commit, on the branch as it is now. It cannot be used for anything else." },
  { title: "The broker checks again", move: MOVES.checkAgain, lesson: "The claim, the rules, the approval and the branch are all unchanged. The broker writes down that it is about to push, so that it will not push twice after a crash." },
  { title: "The broker pushes", move: MOVES.perform, lesson: "The broker pushed, and then read the branch to see that the commit is really there. Only now does the task count as finished." },
  { title: "B tries once more", move: MOVES.B.claim, lesson: "A finished task can never be claimed again. Two agents tried, one commit landed, and every decision has a signed receipt." },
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
