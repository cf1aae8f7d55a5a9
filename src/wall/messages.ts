// What the three processes of a run say to each other: `waybill run`, its keeper, and the starter inside the wall.
import type { Address } from "./hosts.ts";
import type { WallFinding } from "./options.ts";
import type { WallPlan } from "./plan.ts";

export interface Raise {
  plan: WallPlan;
  /** The pseudo-terminal, and which of the three standard streams it stands in for. */
  terminal?: { path: string; streams: number[] } | undefined;
}

export type ToKeeper = Raise | { signal: NodeJS.Signals };

export type WallOutcome =
  | { failure: string }
  | { exitCode: number; blockedHosts: string[]; findings: WallFinding[]; endedBecause?: string | undefined };

export interface Begin {
  plan: WallPlan;
  hasTerminal: boolean;
  proxyLogin: string;
  localAddresses: Address[];
  /** Things outside that the probes must fail to reach. */
  decoys: { port: number; socket: string; pidNamespace: string };
}

/** `isGuarded` answers the findings, and the command starts only then. */
export type ToInside =
  Begin | { isGuarded: true } | { localAddresses: Address[] } | { signal: NodeJS.Signals };

/** The starter's descriptors beyond the first three. Its own standard error is kept for failures of the wall. */
export const CONTROL_FD = 3;
export const COMMANDS_STDERR_FD = 4;
