import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { onTestFinished } from "vitest";
import { readIdentity } from "../../src/client/index.ts";
import { BIN } from "../support/cli.ts";
import { GIT_ENV } from "../support/git.ts";

async function session(transport, options) {
  const client = new Client({ name: "test", version: "1" }, options);
  await client.connect(transport);
  onTestFinished(() => client.close());
  async function call(name, input = {}) {
    const { structuredContent, content, isError } = await client.callTool({ name, arguments: input });
    return { ...structuredContent, text: content[0].text, isError };
  }
  return { client, call };
}

export function overStdio(world, { name = "builder", cwd = world.dir, options = {} } = {}) {
  const env = { ...GIT_ENV, HOME: world.dir, XDG_STATE_HOME: join(world.dir, "state", name) };
  const args = [BIN, "mcp", "--as", world.identityOf(name), "--url", world.broker.url];
  return session(new StdioClientTransport({ command: process.execPath, args, cwd, env }), options);
}

export function overHttp(world, { name = "builder", url = world.broker.url, options = {} } = {}) {
  const headers = { authorization: `Bearer ${readIdentity(world.identityOf(name)).token}` };
  const transport = new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit: { headers } });
  return session(transport, options);
}

export function sendPush(world, key, ...flags) {
  const plan = ["--push", `origin:agent/${key}`, "--paths", "src/**"];
  return world.must("owner", "send", "builder", `Do ${key}`, "--key", key, ...plan, ...flags);
}

export async function approveStaged(world, key) {
  const { commit } = (await world.show(key)).staged[0].pins;
  await world.must("owner", "approve", key, "--commit", commit);
  return commit;
}
