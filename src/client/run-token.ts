import { repositoryUrl } from "../api/runs.ts";
import type { Answer, RefusalAnswer } from "../api/views.ts";
import { builtinCrypto, newToken } from "../node/crypto.ts";
import { WaybillError } from "../protocol/errors.ts";
import { SECOND } from "../protocol/time.ts";
import type { Client } from "./client.ts";
import { expiryOf } from "./compose.ts";

export interface RunRequest {
  /** The id of a grant for work with no ticket. */
  grant: string;
  /** A duration such as `12h`, or a time. By default it lasts as long as the grant. */
  expires?: string | undefined;
}

/** Makes a token that acts as the grant's agent in the grant's repository. That agent may ask, or any person. */
export async function openRunToken(
  client: Client,
  { grant, expires }: RunRequest,
): Promise<{ token: string; gitUrl: string } | RefusalAnswer> {
  const now = Date.now();
  const lifetime = expires === undefined ? undefined : Math.ceil((expiryOf(expires, now) - now) / SECOND);
  if (lifetime !== undefined && lifetime < 1) throw new WaybillError("bad_option", `${expires} has passed`);
  const token = newToken("wbr");
  const answer = await client.call("openRun", {
    grant,
    token_sha256: builtinCrypto.sha256(token),
    lifetime_seconds: lifetime,
  });
  return answer.decision === "REJECT" ? answer : { token, gitUrl: repositoryUrl(client.url, answer.remote) };
}

/** What its pushes have begun stays open, and a later run continues it. */
export function closeRunToken(client: Client, token: string): Promise<Answer> {
  return client.call("closeRun", { token_sha256: builtinCrypto.sha256(token) });
}
