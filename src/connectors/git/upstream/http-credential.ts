import { messageOf } from "../../../protocol/errors.ts";
import { loginIn } from "../../outbound/request.ts";
import { refuse } from "../refusal.ts";
import type { GitRemoteOptions } from "../remote-types.ts";

export interface HttpCredential {
  headers: { authorization?: string };
  /** Takes the credential out of text that the upstream or the network produced. */
  scrub(text: string): string;
}

/** The credential as it is now. If the remote has none, its URL's own user and password serve. */
export async function readCredential({ url, credential: read }: GitRemoteOptions): Promise<HttpCredential> {
  if (!URL.canParse(url)) throw refuse("remote_unreachable", "the remote's URL is malformed");
  const [user, password] = loginIn(new URL(url));
  if (read === undefined) {
    if (!user && !password) return { headers: {}, scrub: (text) => text };
    return basic(user, password);
  }
  const secret = await read().then(
    (text) => text.trim(),
    (error) => Promise.reject(refuse("broker_credentials_missing", messageOf(error))),
  );
  if (secret === "") throw refuse("broker_credentials_missing", "the remote's credential is empty");
  const colon = secret.indexOf(":");
  if (colon < 0) return basic(userFor(secret, user, new URL(url).hostname), secret);
  return basic(secret.slice(0, colon), secret.slice(colon + 1));
}

/** Bitbucket has a fixed user name for each kind of token, and so have GitHub's apps. Most hosts take any. */
export function userFor(token: string, inUrl = "", host = ""): string {
  if (token.startsWith("ATCTT")) return "x-token-auth";
  if (token.startsWith("ATATT")) return "x-bitbucket-api-token-auth";
  return inUrl || (host === "bitbucket.org" ? "x-token-auth" : "x-access-token");
}

function basic(user: string, password: string): HttpCredential {
  const encoded = Buffer.from(`${user}:${password}`).toString("base64");
  // Some hosts take the token as the user name, beside no password or this fixed one.
  const secret = password === "" || password === "x-oauth-basic" ? user : password;
  const forms = [encoded, encoded.replace(/=+$/, ""), secret, encodeURIComponent(secret)].filter(Boolean);
  return {
    headers: { authorization: `Basic ${encoded}` },
    scrub: (text) => forms.reduce((rest, form) => rest.replaceAll(form, "[credential]"), text),
  };
}
