// Timing. Whatever is compared runs in alternating laps, so that a drift of the machine reaches both sides.
import { generateKeyPairSync, sign, verify } from "node:crypto";
import { figure } from "./bench.ts";
import type { Seeded } from "./seeded.ts";

export interface Lap {
  /** Units of work, which may be more than there are latencies. */
  count: number;
  ms: number;
  latencies: number[];
}

/** Makes its inputs, untimed, and then times one lap over them. */
export type Contender = () => Promise<Lap>;

export interface Timing {
  /** A second, in the median lap. */
  rate: number;
  medianMs: number;
  lapRates: number[];
}

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

const median = (values: readonly number[]) =>
  Float64Array.from(values).sort()[Math.ceil(values.length / 2) - 1] ?? Number.NaN;

export async function timeEach<T>(
  inputs: readonly T[],
  work: (input: T) => unknown,
  inFlight = 1,
): Promise<Lap> {
  const latencies: number[] = [];
  const queue = inputs.values();
  async function worker(): Promise<void> {
    for (const input of queue) {
      const began = performance.now();
      const result = work(input);
      if (result instanceof Promise) await result;
      latencies.push(performance.now() - began);
    }
  }
  const began = performance.now();
  await Promise.all(times(inFlight, worker));
  return { count: inputs.length, ms: performance.now() - began, latencies };
}

/** One job that is worth `count` units of work. */
export async function timeOnce(work: () => unknown, count = 1): Promise<Lap> {
  return { ...(await timeEach([undefined], work)), count };
}

export function timingOf(laps: readonly Lap[]): Timing {
  const lapRates = laps.map(({ count, ms }) => (count / ms) * 1000);
  return { rate: median(lapRates), medianMs: median(laps.flatMap((lap) => lap.latencies)), lapRates };
}

export const rateOf = ({ rate }: Timing) => `${figure(rate)}/s`;
export const durationOf = ({ medianMs: ms }: Timing) =>
  ms < 1000 ? `${figure(ms)} ms` : `${figure(ms / 1000)} s`;

/** A lap of each in every round, and every other round backwards. The warm-up rounds come first and do not count. */
export async function interleave<Name extends string>(
  contenders: Record<Name, Contender>,
  rounds: number,
  warmUps = 1,
): Promise<Record<Name, Timing>> {
  const runners = Object.entries<Contender>(contenders).map(([name, run]) => ({
    name,
    run,
    laps: [] as Lap[],
  }));
  for (let round = 0; round < warmUps + rounds; round++) {
    for (const { run, laps } of round % 2 ? runners.toReversed() : runners) laps.push(await run());
  }
  const timings = runners.map(({ name, laps }) => [name, timingOf(laps.slice(warmUps))]);
  return Object.fromEntries(timings);
}

/** How many times as fast as the yardstick: the median of the rounds' ratios. */
export function speedRatio(timing: Timing, yardstick: Timing): number {
  return median(timing.lapRates.map((rate, round) => rate / (yardstick.lapRates[round] ?? Number.NaN)));
}

/** How many times as long as the yardstick. */
export const timeRatio = (timing: Timing, yardstick: Timing) => speedRatio(yardstick, timing);

/** V: one core's `node:crypto` Ed25519 verifications a second, over 1.5 KB. */
export function yardstickV(seeded: Seeded): Contender {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const signed = times(1000, () => seeded.bytes(1500)).map((message) => ({
    message,
    signature: sign(null, message, privateKey),
  }));
  return () => timeEach(signed, ({ message, signature }) => verify(null, message, publicKey, signature));
}

/** A refusal is quick, so an answer that went unchecked could pass for speed. */
export function expectDecision<Answer extends object>(answer: Answer, ...wanted: string[]): Answer {
  const decision = "decision" in answer ? String(answer.decision) : "no decision";
  if (wanted.includes(decision)) return answer;
  throw new Error(`expected ${wanted.join(" or ")}, but got ${JSON.stringify(answer).slice(0, 500)}`);
}
