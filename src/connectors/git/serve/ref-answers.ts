// What git says of the mirror's refs depends only on the question and on two files. So a fetch that finds nothing
// new is given the last answer, and costs no process. The mirror has been brought up to date before it is asked.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Mirror } from "../cache/mirror.ts";

const MOST_ANSWERS = 8;
const MOST_BYTES = 2 ** 18;

const kept = new WeakMap<Mirror, { state: string; answers: Map<string, Buffer> }>();

const capabilities = new WeakMap<Mirror, Buffer>();

/** The greeting of version 2 names no ref. */
export async function capabilitiesOf(mirror: Mirror, ask: () => Promise<Buffer>): Promise<Buffer> {
  const greeting = capabilities.get(mirror) ?? (await ask());
  capabilities.set(mirror, greeting);
  return greeting;
}

/** A mirror that was built again has a new file, even if its refs are the same. */
function stateOf(mirror: Mirror): string | undefined {
  try {
    const { ino, ctimeNs } = statSync(join(mirror.path, "packed-refs"), { bigint: true });
    const texts = ["HEAD", "packed-refs"].map((name) => readFileSync(join(mirror.path, name), "latin1"));
    const state = [ino, ctimeNs, ...texts].join(" ");
    return state.length > MOST_BYTES ? undefined : state;
  } catch {
    return undefined;
  }
}

export async function answerOfRefs(
  mirror: Mirror,
  question: string,
  ask: () => Promise<Buffer>,
): Promise<Buffer> {
  const state = stateOf(mirror);
  const earlier = kept.get(mirror);
  const answers = earlier && earlier.state === state ? earlier.answers : new Map<string, Buffer>();
  const known = answers.get(question);
  if (known) return known;
  const answer = await ask();
  if (state === undefined || state !== stateOf(mirror) || question.length + answer.length > MOST_BYTES)
    return answer;
  if (answers.size >= MOST_ANSWERS) answers.clear();
  kept.set(mirror, { state, answers: answers.set(question, answer) });
  return answer;
}
