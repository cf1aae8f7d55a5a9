// Long loops share the main thread. An `await` alone lets no request in while the data is already at hand.

const TURN_MS = 5;

const waiting: (() => void)[] = [];
let turnEndsAt: number | undefined;

function startTurn(): void {
  turnEndsAt = performance.now() + TURN_MS;
  setImmediate(() => {
    turnEndsAt = undefined;
    const resume = waiting.shift();
    if (!resume) return;
    startTurn();
    resume();
  });
}

/**
 * To be awaited at each step of a loop. Once the turn is used up, the loop waits while requests are answered.
 * Loops go on one at a time, so a hundred of them hold a request up no longer than one does.
 */
export function giveWay(): Promise<void> | undefined {
  if (turnEndsAt === undefined) startTurn();
  else if (performance.now() > turnEndsAt) return new Promise((resume) => waiting.push(resume));
  return undefined;
}
