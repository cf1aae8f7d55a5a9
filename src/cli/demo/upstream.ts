import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { devNull } from "node:os";
import { pipeline } from "node:stream/promises";

export interface UpstreamOptions {
  /** Holds bare repositories; `root/name.git` is served at `url/name.git`. */
  root: string;
  /** Demanded of every request, as the Basic password or as a Bearer. */
  token: string;
}

/** A stand-in for a git host, on loopback. */
export async function startUpstream(
  options: UpstreamOptions,
): Promise<{ url: string; close(): Promise<void> }> {
  const server = createServer(gitBackend(options)).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

export function gitBackend({ root, token }: UpstreamOptions): RequestListener {
  return (request, response) => {
    if (tokenOf(request) === token) {
      runBackend(root, request, response).catch(() => response.destroy());
    } else {
      response.writeHead(401, { "www-authenticate": 'Basic realm="git"', "content-type": "text/plain" });
      response.end("A valid token is required.\n");
    }
  };
}

function tokenOf(request: IncomingMessage): string {
  const [scheme, value = ""] = (request.headers.authorization ?? "").split(" ");
  if (scheme?.toLowerCase() !== "basic") return value;
  const pair = Buffer.from(value, "base64").toString();
  return pair.slice(pair.indexOf(":") + 1);
}

async function runBackend(root: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { pathname, search } = new URL(request.url ?? "/", "http://upstream");
  const backend = spawn("git", ["http-backend"], {
    stdio: ["pipe", "pipe", "ignore"],
    env: {
      PATH: process.env.PATH,
      GIT_CONFIG_GLOBAL: devNull,
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROTOCOL: request.headers["git-protocol"]?.toString(),
      REMOTE_USER: "token",
      REQUEST_METHOD: request.method,
      PATH_INFO: decodeURIComponent(pathname),
      QUERY_STRING: search.slice(1),
      CONTENT_TYPE: request.headers["content-type"],
      HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
    },
  });
  backend.on("error", () => response.destroy());
  // The backend may answer without reading all of the request.
  backend.stdin.on("error", () => request.resume());
  request.on("error", () => backend.stdin.destroy()).pipe(backend.stdin);
  await pipeline(backend.stdout, (output) => cgiBody(output, response), response);
}

/** Moves a CGI answer's headers onto the response, and passes the rest on. */
async function* cgiBody(output: AsyncIterable<Buffer>, response: ServerResponse): AsyncGenerator<Buffer> {
  let head: Buffer | undefined = Buffer.alloc(0);
  for await (const chunk of output) {
    if (head === undefined) {
      yield chunk;
      continue;
    }
    head = Buffer.concat([head, chunk]);
    const end: number = head.indexOf("\r\n\r\n");
    if (end < 0) continue;
    for (const [, name = "", value = ""] of head.toString("latin1", 0, end).matchAll(/^(.+?): (.*)$/gm)) {
      if (name === "Status") response.statusCode = Number.parseInt(value, 10);
      else response.setHeader(name, value);
    }
    yield head.subarray(end + 4);
    head = undefined;
  }
}
