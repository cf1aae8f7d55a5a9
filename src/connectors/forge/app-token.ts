import { messageOf } from "../../protocol/errors.ts";
import { MINUTE } from "../../protocol/time.ts";
import type { GitRemoteOptions } from "../git/remote-types.ts";
import { Connections } from "../git/upstream/http-connections.ts";

/** A token must outlast the push that it starts. */
const MARGIN_MS = 5 * MINUTE;

export interface Installation {
  appId: number;
  installationId: number;
  privateKey: string;
  /** The API's base URL. By default, that of the remote's host. */
  api?: string | undefined;
}

type TokenSource = () => Promise<string>;

/** Shared by all that use one remote, so that a token is made once an hour. */
const sources = new Map<string, Promise<TokenSource>>();

/** A token of the app's installation that is good for the remote's repository alone, as `user:password`. */
export async function appCredential(installation: Installation, remote: GitRemoteOptions): Promise<string> {
  const id = JSON.stringify([installation, remote.url, remote.caFile]);
  const source = sources.get(id) ?? openSource(installation, remote);
  sources.set(id, source);
  try {
    return `x-access-token:${await (await source)()}`;
  } catch (cause) {
    throw new Error(`no token for GitHub App ${installation.appId}: ${messageOf(cause)}`, { cause });
  }
}

async function openSource({ api, ...app }: Installation, remote: GitRemoteOptions): Promise<TokenSource> {
  const [{ createAppAuth }, { Octokit }] = await Promise.all([
    import("@octokit/auth-app"),
    import("@octokit/core"),
  ]);
  const { hostname, origin, pathname } = new URL(remote.url);
  const baseUrl = api ?? (hostname === "github.com" ? "https://api.github.com" : `${origin}/api/v3`);
  const { request } = new Octokit({
    baseUrl: baseUrl.replace(/\/+$/, ""),
    request: { fetch: postLike(remote) },
  });
  const auth = createAppAuth({ ...app, request });
  const repository = /([^/]*?)(\.git)?\/*$/.exec(pathname)?.[1] ?? "";
  const ask = (refresh: boolean) => auth({ type: "installation", repositoryNames: [repository], refresh });
  return async () => {
    const kept = await ask(false);
    return (Date.parse(kept.expiresAt) - Date.now() > MARGIN_MS ? kept : await ask(true)).token;
  };
}

/** Octokit's one request, with the remote's proxy, certificate authority and time limit, and no redirect. */
function postLike(remote: GitRemoteOptions) {
  return async (url: string, { headers, body }: { headers: Record<string, string>; body: string }) => {
    const connections = new Connections(remote);
    return connections
      .exchange({ url: new URL(url), headers, body: Buffer.from(body) }, async (answer) => {
        if (answer.statusCode >= 300 && answer.statusCode < 400)
          throw new Error("the API redirects; set github_api to its own address");
        return new Response(await answer.body.text(), {
          status: answer.statusCode,
          headers: { "content-type": String(answer.headers["content-type"]) },
        });
      })
      .finally(() => connections.close());
  };
}
