import type { LandedContent } from "../api/away.ts";
import type { Callable } from "../api/calls.ts";
import type { Description, FileText } from "../api/review.ts";
import type { Pins } from "../api/views.ts";
import type { EffectKind, Inspection } from "../decide/commit/facts.ts";
import type { Followed } from "../decide/core/operation.ts";
import type { Ownership } from "../decide/core/records.ts";
import type { Look } from "../decide/work/following.ts";
import type { Params } from "../protocol/packet.ts";
import type { Reason } from "../protocol/reasons.ts";
import type { JsonObject } from "../protocol/values.ts";

/** What a reviewer would like of a description. A connector may ignore it. */
export interface ReviewOptions {
  /** The version that they read before, with what `payload` gave for it. */
  earlier?: { pins: Pins; payload: AsyncIterable<Uint8Array> } | undefined;
  /** Unchanged lines around each change. */
  context?: number | undefined;
}

/** Something that could not be checked or is not allowed. A connector throws nothing else on purpose. */
export class EffectRefusal extends Error {
  override readonly name = "EffectRefusal";
  readonly reason: Reason;
  /** How long the target has asked to be left alone. A stage is not tried again sooner. */
  readonly retryAfterMs: number | undefined;

  /** An operator's connector imports the library's copy of this class, and the command has its own. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return value instanceof Error && value.name === "EffectRefusal";
  }

  constructor(reason: Reason, retryAfterMs?: number) {
    super(reason.message);
    this.retryAfterMs = retryAfterMs;
    this.reason = reason;
  }
}

/** `output` is for the agent. It must hold no credential, and the chain gets only its digest. */
export type SendResult =
  /** The target took it. The broker still reads the target before it believes that. */
  | { outcome: "accepted"; output?: JsonObject | undefined }
  /** The target has been seen to show it. `wasThere` says that it did so already, and nothing was sent. */
  | { outcome: "confirmed"; output?: JsonObject | undefined; wasThere?: true | undefined }
  /** Definite: the target said no, or provably nothing was sent. `retryAfterMs` is for a rate limit. */
  | { outcome: "refused"; reason: Reason; retryAfterMs?: number | undefined }
  /** `isOver` says that the send was seen to end, as when a command has exited. */
  | { outcome: "unknown"; message: string; isOver?: true | undefined };

/** Content that an agent sends to a place ahead of the proposal that needs it. */
export interface Parcel {
  place: string;
  sha256: string;
  size: number;
}

/** What an agent asks for, or what was staged. */
export interface Proposed {
  /** Names this action of this handoff at this broker, and never changes. */
  id: string;
  /** Who the work is for. Agents take turns at the broker's threads. */
  agent?: string | undefined;
  /** The action's params in the signed plan. */
  planned: Params;
  /** Whatever is pinned already, which must still hold. After staging, that is all of an earlier inspection's pins. */
  pins: Pins;
  /** The state of the target that the agent means to replace, if it has said. */
  seen?: string | undefined;
  /** The work is not done without this effect. */
  isOwed?: boolean | undefined;
  /** Present if the broker created the target for this agent. */
  own?: Ownership | undefined;
  /** The agent's staged effects of the type that this one may come after. */
  staged?: { key: string; fingerprint: string; pins: Pins }[] | undefined;
  payload: AsyncIterable<Uint8Array>;
  /** Undefined unless this agent has sent it. It expires soon, so what a stage needs of it goes into the payload. */
  openParcel?: ((parcel: Parcel) => Promise<AsyncIterable<Uint8Array> | undefined>) | undefined;
}

/** A proposal that has been held against its live target. Nothing has been changed there. */
export interface Inspected extends Inspection {
  /** The paths that differ between the target's state before and after, which a grant judges too. */
  plainPaths?(): Promise<string[]>;
  /** A line for the agent, whatever the answer. */
  advice?: string | undefined;
  /** How long `execute` may take over what has to go first. Its deadline is that much later. */
  leadMs?: number | undefined;
  /** What `inspect` must be given to inspect it again, at any broker. */
  payload(): AsyncIterable<Uint8Array>;
  describe(options?: ReviewOptions): Promise<Description>;
  /** The whole of a file that its description shows a part of. */
  readFile?(commit: string, path: string): Promise<FileText>;
  /**
   * Has the effect at most once, and does not start after `deadline`, in epoch milliseconds by this host's clock.
   * One that waits or tries again asks `isStopped` before it sends.
   */
  execute(deadline: number, isStopped?: () => Promise<boolean>): Promise<SendResult>;
  discard?(): Promise<void>;
}

/** What an effect changed, read from its target after it has landed. */
export interface LandedReader {
  describe(): Promise<LandedContent>;
  readFile(commit: string, path: string): Promise<FileText>;
}

export type OfferedCall = Omit<Callable, "type">;

/** What one piece of work follows. `lastLanding` changes whenever it has had an effect. */
export type Watched = Followed & { key: string; lastLanding: number };

export interface Round {
  signal: AbortSignal;
  report(watched: Watched, look: Look): Promise<void>;
  complain(error: unknown, watched?: Watched): void;
}

/** How a connector follows what its effects have opened. */
export interface Following {
  /** Called often, with all that is followed. It looks at what is due, and never rejects. */
  round(all: Watched[], round: Round): Promise<void>;
  /** Looks now, and only for whether it has ended. */
  endOf(watched: Watched): Promise<Look>;
}

/** One kind of effect. Claims, approvals, intents and receipts are the broker's, and none of its business. */
export interface Connector extends EffectKind {
  /** The command that proposes it, such as `git push`, where that is not `waybill propose`. */
  proposedWith?: string;
  /** What this agent, or with none anybody, finds among its tools. It needs `oneOff`. */
  callables?(agent: string | undefined): OfferedCall[];
  /** Performs one of those that changes nothing, and gives a result in MCP's form. */
  read?(target: Params, params: Params, agent: string): Promise<JsonObject>;
  /** A send may outlast its deadline. For as long as its broker waits for it, it is under way and not unknown. */
  mayTakeLong?: boolean;
  /** Ends whatever it keeps running. */
  close?(): Promise<void>;
  following?: Following;
  /** A proposal for this target is likely in a moment. It may begin to read what `inspect` will need. */
  expect?(target: Params, own: Proposed["own"]): void;
  inspect(proposed: Proposed): Promise<Inspected>;
  /**
   * Reads the target: is the effect there? It confirms a send, and reconciles one whose answer was lost.
   * With `wasSeen` it is known to have landed, and the question is whether it is there still.
   */
  hasLanded(pins: Pins, memo: Pins, wasSeen?: boolean): Promise<boolean>;
  /** For a target that keeps what landed. It is given what the receipt says of the effect. */
  landed?(pins: Pins, observed: JsonObject): LandedReader;
  /** For a target that moves on, such as a branch: is it exactly as this effect left it? */
  isCurrent?(pins: Pins): Promise<boolean>;
  /** Of two tries that the target shows: does `outer` hold all of `inner` and more, so that it shows both? */
  buildsOn?(outer: Pins, inner: Pins): Promise<boolean>;
  /** True if the target itself lets only one of two sends take effect. If not, only a person gives a send up. */
  isSafeToRepeat?(pins: Pins): boolean;
}
