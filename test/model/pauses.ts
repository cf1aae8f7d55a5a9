// Pausing one agent: the moves, and what the oracle makes of their receipts.
import { lineageOf } from "./authority.ts";

/** Runs leave pauses out unless their emphasis asks for them. */
export const NO_PAUSES = { pause: 0, endPause: 0 };

export const isPaused = (oracle, work) =>
  lineageOf(oracle, work).some(({ packet }) => oracle.paused.has(packet.handoff.to));

export function followPause(oracle, { decision, agent }) {
  if (decision === "resumed") oracle.paused.delete(agent);
  if (decision !== "paused") return;
  oracle.paused.add(agent);
  for (const work of oracle.works.values()) {
    if (!isPaused(oracle, work)) continue;
    if (work.open) oracle.reach("paused in flight");
    if (work.packet.handoff.to !== agent && !work.isVerified && !work.isCancelled)
      oracle.reach("paused what was passed on");
  }
}
