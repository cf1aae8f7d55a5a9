import type { Situation } from "../../api/next-steps.ts";
import type { EffectAnswer, RefusalAnswer } from "../../api/views.ts";
import type { GitRemote, SpooledPack } from "../../connectors/git/remote-types.ts";
import type { PushRequest } from "../../connectors/git/serve/receive-pack.ts";
import type { Reason } from "../../protocol/reasons.ts";

/** `seen` is the tip that git was shown. `object` is an annotated tag's own id, or else its commit's. */
export type PushedRef = { branch: string; commit: string; seen?: string } | { tag: string; object: string };

export type PushContent = Pick<PushRequest, "options" | "pack">;

/** What the signer has allowed beside fetching and pushing. */
export interface GitTerms {
  git: GitRemote;
  agent: string;
  remote: string;
  bases: string[];
  mayUploadLfs: boolean;
  /** The remotes that it may fetch, while a base names them as submodules. */
  submodules: string[];
}

/** What one request's token opens of a remote. The first four throw an `EffectRefusal` if that is nothing. */
export interface Gateway {
  /** What is known of the caller before any work is named, for the commands that a refusal shows. */
  situation: Situation;
  readable(): GitRemote;
  terms(): GitTerms;
  advertisePush(): Promise<Uint8Array>;
  spool(pack: PushRequest["pack"]): Promise<SpooledPack>;
  decideRef(pushed: PushedRef, push: PushContent): Promise<EffectAnswer>;
  /** It was signed to read the forge too, and so the heads of pull requests. */
  opensForge?: boolean | undefined;
  /** Receipts a refusal of a request that proposed nothing the barrier could judge. */
  refuse(kind: "fetch" | "effect", fault: Reason): Promise<RefusalAnswer>;
}
