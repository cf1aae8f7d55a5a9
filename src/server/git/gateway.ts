import type { EffectAnswer, RefusalAnswer } from "../../api/views.ts";
import type { GitRemote } from "../../connectors/git/remote-types.ts";
import type { PushRequest } from "../../connectors/git/serve/receive-pack.ts";
import type { Reason } from "../../protocol/reasons.ts";

/** What one request's token opens of a remote. The first two throw an `EffectRefusal` if that is nothing. */
export interface Gateway {
  readable(): GitRemote;
  advertisePush(): Promise<Uint8Array>;
  decidePush(push: PushRequest): Promise<EffectAnswer>;
  /** Receipts a refusal of a request that proposed nothing the barrier could judge. */
  refuse(kind: "fetch" | "effect", fault: Reason): Promise<RefusalAnswer>;
}
