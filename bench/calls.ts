// An agent's ways to a broker beside the client: a request made by hand, and MCP.
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import type { Transport } from "@modelcontextprotocol/client";
import { ENDPOINTS, type EndpointName } from "../src/api/endpoints.ts";
import type { Reply } from "../src/mcp/tool.ts";
import type { Bench } from "./frame.ts";
import type { Served } from "./home.ts";
import { BIN, memoryOf } from "./processes.ts";

export type Input = { key?: string } & Record<string, unknown>;
export type Call<Name> = (name: Name, input: Input) => Promise<object>;

/** A way to call, with what a request by hand would use in its place, and the memory of the process that serves it. */
export interface Way {
  name: string;
  library: "http" | "fetch";
  call: Call<string>;
  peakMb(): number | undefined;
}

/** With no retry and no validation, by the HTTP library that the compared client uses. */
export function bareCall({ url, identities }: Served, library: "http" | "fetch"): Call<EndpointName> {
  const headers = { authorization: `Bearer ${identities.builder.token}`, "content-type": "application/json" };
  return async (name, { key = "", ...rest }) => {
    const { method, path } = ENDPOINTS[name];
    const address = url + path.replace(":key", key);
    const body = method === "POST" ? JSON.stringify(rest) : undefined;
    if (library === "fetch")
      return (await fetch(address, { method, headers, body })).json() as Promise<object>;
    const [response] = await once(request(address, { method, headers }).end(body), "response");
    return json(response) as Promise<object>;
  };
}

async function mcpCall(bench: Bench, transport: Transport): Promise<Call<string>> {
  const { Client } = await import("@modelcontextprotocol/client");
  const client = new Client({ name: "bench", version: "1" }, { versionNegotiation: { mode: "auto" } });
  await client.connect(transport);
  bench.defer(() => client.close());
  return async (name, input) =>
    (await client.callTool({ name, arguments: input })).structuredContent as Reply;
}

export async function mcpOverHttp(bench: Bench, served: Served): Promise<Way> {
  const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const headers = { authorization: `Bearer ${served.identities.builder.token}` };
  const transport = new StreamableHTTPClientTransport(new URL(`${served.url}/mcp`), {
    requestInit: { headers },
  });
  return {
    name: "MCP over HTTP",
    library: "fetch",
    call: await mcpCall(bench, transport),
    peakMb: served.peakMb,
  };
}

export async function mcpOverStdio(bench: Bench, served: Served): Promise<Way & { stop(): Promise<void> }> {
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [BIN, "mcp"],
    env: { ...(process.env as Record<string, string>), ...served.envOf("builder") },
    cwd: bench.folder("agent"),
  });
  const call = await mcpCall(bench, transport);
  const peakMb = () => memoryOf(transport.pid ?? 0).peakMb;
  return { name: "MCP over stdio", library: "http", call, peakMb, stop: () => transport.close() };
}
