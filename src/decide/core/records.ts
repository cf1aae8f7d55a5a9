import type { Role } from "../../api/admin.ts";
import type { Recorded } from "../../api/views.ts";
import type { OperationState } from "../../api/vocabulary.ts";
import type { Claim } from "../../ledger/claim-record.ts";
import type { Channel } from "./channel.ts";
import type { GivenGrant } from "./given-grant.ts";
import type { Operation } from "./operation.ts";

/** Everything that the ledger keeps beside its receipts, by kind. Each record is plain JSON. */
export interface Records {
  claim: Claim;
  operation: Operation;
  /** One, under `CONTROL`. */
  control: Control;
  /** One, under `TALLY`. */
  tally: Tally;
  /** By version. */
  registry: RegistryVersion & Enrolments;
  /** The answer to a write that may be retried, by the digest of the request. */
  request: Recorded;
  /** A payload on its way into the ledger, by its id. It is dropped unless a stage takes it in time. */
  upload: { chunks: number; expiresAt: number };
  /** The upload that a large file was kept from, by the key of the blob that it stands for. */
  pieces: { id: string; chunks: number };
  /** By its id. */
  grant: Grant;
  /** By the digest of its token. */
  run: Run;
  /** By `ofAgent`, of the line's id. */
  line: Line;
  /** By the line's id. */
  trail: Trail;
  /** By `ofAgent`, of an arena: the work whose denial or cancellation has ended unreviewed landings there. */
  suspension: { key: string };
  /** By the digest of its code. */
  invitation: Invitation;
  /** By the name of the identity. */
  renewal: Renewal;
  /** A sign-in link or a session of the console, by the digest of its secret. */
  pass: ConsoleToken;
  /** How far a follower of the chain has got, by its name. */
  cursor: Cursor;
  /** By `channelId`. */
  channel: Channel;
  /** By an agent's name: when it last made a request, to within a minute, and under which registry. */
  seen: { at: number; registryVersion: number };
}

export const ofAgent = (agent: string, id: string) => JSON.stringify([agent, id]);

export const CONTROL = "#control";
export const TALLY = "#tally";

export interface Control {
  registryVersion: number;
  /** The key that the chain was last handed to. Absent until it has been. */
  chainKid?: string | undefined;
  hold?: Hold | undefined;
  /** The holds on one agent each. Absent when there are none. */
  pauses?: Hold[] | undefined;
  clockSteps?: ClockStep[] | undefined;
  /** When the ledger was last found to have gone back, and the digests of the checkpoints that have shown so. */
  wentBack?:
    | {
        at: number;
        /** What signatures name it by, once a step back of the clock has moved `at`. */
        mark?: number;
        lostHeads: string[];
      }
    | undefined;
  /** Work that an earlier version stored has been given what today's rules read. */
  isUpgraded?: boolean | undefined;
  /** How often it has gone back. */
  restores?: number | undefined;
  /** The latest trouble with each place that keeps a checkpoint. */
  checkpointFaults?: CheckpointFault[] | undefined;
}

export interface CheckpointFault {
  place: string;
  kind: "ignored" | "unwritten";
  cause: string;
  at: number;
}

export interface Hold {
  /** Present if it is a pause, which stops only this agent's work. */
  agent?: string | undefined;
  by: string;
  since: number;
  /** The receipt that began it. */
  receipt?: number | undefined;
  /** The ledger went back in time. `voided` says that everything open has been put in doubt. */
  restored?: { voided: boolean; registry?: StoredRegistry | undefined } | undefined;
}

/** Where a restored ledger got its registry: the ledger that it replaces, the copy kept outside the home, or itself. */
export type StoredRegistry = "ledger" | "saved" | "backup";

/** An identity's right to a new token for one that a restore has voided. Each token here is a digest. */
export interface Renewal {
  /** When the ledger went back. A proof names it, and so holds for no other restore. */
  restore: number;
  /** The identity's token in the registry. Once that is another, the right has ended. */
  token: string;
  /** The latest token that was known at the restore, and those before it. */
  last: string;
  replaced: string[];
  renewedFrom?: string | undefined;
}

export interface Tally {
  states: Partial<Record<OperationState, number>>;
  stagedBytes: number;
}

export interface RegistryVersion {
  /** Canonical JSON. */
  text: string;
  /** The digest of each identity's bearer token. */
  tokens: [name: string, sha256: string][];
}

export interface Enrolments {
  /** The version since which each identity has been listed without a break. */
  enrolled: [name: string, version: number][];
}

export interface Invitation {
  name: string;
  role: Role;
  maySend: boolean;
  by: string;
  expiresAt: number;
  /** How often the clock had stepped back when it was made. */
  clockSteps?: number;
  used?: boolean;
  /** As in `Control`, when it was made. */
  restores?: number | undefined;
}

export interface Grant extends GivenGrant {
  used: number;
  /** A denial has ended a routine grant's unreviewed landings. It still lets its agent start work. */
  routineEnded?: true | undefined;
  revoked?: boolean | undefined;
  /** It stays so, though the clock has stepped back to before its end. */
  expired?: boolean | undefined;
}

/** A token that acts as an agent, but only for work under grants in one arena. */
export interface Run {
  grant: string;
  agent: string;
  arena: string;
  /** The digest of the identity's token that opened it. */
  openedWith: string;
  /** The receipt that opened it. */
  receipt?: number | undefined;
  /** With none, it lasts as long as its grant. */
  expiresAt?: number | undefined;
}

/** A target that effects move on from state to state, such as a branch, as one agent has used it. */
export interface Line {
  /** The latest handoff that the broker began for it. */
  handoff?: string | undefined;
  /** Where the agent left it, if the broker created it for this agent and nobody else has been seen to move it. */
  ownAt?: string | undefined;
  /** For the content of a one-off effect, under the broker's name: when anybody last had it performed. */
  landed?: { at: number; receipt: number } | undefined;
}

/** The broker created a line for this agent, which last moved it to `leftAt`. */
export interface Ownership {
  agent: string;
  leftAt: string;
  /** What it had by then from anybody else. */
  others: string[];
}

/** A line, as all agents have used it. */
export interface Trail {
  own?: Ownership | undefined;
  /** The intents that have not been seen to end, each with the state on which it could still land. */
  sends: { id: number; from?: string | undefined; until: number }[];
}

/** Stands in for an identity's bearer token for a while, and for no longer than that token lasts. */
export interface ConsoleToken {
  /** A signed link is kept for good as `lapsed`, so that a replay of its request cannot issue it again. */
  use: "sign_in" | "spent" | "session" | "lapsed";
  name: string;
  tokenSha256: string;
  /** The only page at which it holds. */
  origin: string;
  expiresAt: number;
  /** The right to enrol one passkey, which this key gave. */
  enrolment?: { kid: string; publicKey: string; until: number; may?: string[] | undefined } | undefined;
  /** The passkey that opened the session, or was enrolled in it. The session ends if that is revoked. */
  passkey?: { kid: string; publicKey: string } | undefined;
  /** Such as "Safari on iPhone". */
  device?: string | undefined;
}

/** The ledger's time had reached `from`, and went back to `to`. */
export interface ClockStep {
  from: number;
  to: number;
  /** The receipt that declares it. */
  receipt: number;
  /** Operations up to this key have been moved, and the rest must be before anything else is decided. */
  movedThrough?: string | undefined;
}

export interface Cursor {
  seq: number;
  /** One broker at a time follows. */
  lease?: { holder: string; until: number; clockSteps?: number } | undefined;
  failures: number;
}

export type Kind = keyof Records;
