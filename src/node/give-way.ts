// Long loops and heavy steps share the main thread. An `await` alone lets no request in while the data is already at hand.

import type { Sliced } from "../protocol/steps.ts";

const TURN_MS = 5;

const waiting: (() => void)[] = [];
let turnEndsAt: number | undefined;
let lastStep: Promise<unknown> = Promise.resolve();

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

function nextTurn(): Promise<void> {
  if (turnEndsAt === undefined) startTurn();
  return new Promise((resume) => waiting.push(resume));
}

/**
 * To be awaited at each step of a loop. Once the turn is used up, the loop waits while requests are answered.
 * Loops go on one at a time, so a hundred of them hold a request up no longer than one does.
 */
export function giveWay(): Promise<void> | undefined {
  if (turnEndsAt === undefined) startTurn();
  else if (performance.now() > turnEndsAt) return nextTurn();
  return undefined;
}

/** Runs a slow rule, and serves other requests between its slices. */
export async function inTurns<T>(rule: Sliced<T>): Promise<T> {
  for (let slice = rule.next(); ; slice = rule.next()) {
    if (slice.done) return slice.value;
    await giveWay();
  }
}

/**
 * Runs a step that takes milliseconds and cannot be divided, in a new turn and after the step before it has ended.
 * So a step must never wait for a caller.
 */
export function inOwnTurn<T>(step: () => T | Promise<T>): Promise<T> {
  const result = lastStep.then(nextTurn).then(step);
  lastStep = result.then(ignore, ignore);
  return result;
}

function ignore(): void {}
