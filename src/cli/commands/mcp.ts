import { resolve } from "node:path";
import { printableJsonStream } from "../../node/printable-stream.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { output } from "../output.ts";

async function serve(options: ConnectionOptions & { dir: string }): Promise<void> {
  const { localDesk, toolsFor } = await import("../../mcp/local-tools.ts");
  const desk = localDesk(connect(options, "agent"), resolve(options.dir));
  const { mcpServer } = await import("../../mcp/server.ts");
  const { serveStdio, StdioServerTransport } = await import("@modelcontextprotocol/server/stdio");
  const answers = printableJsonStream();
  answers.pipe(output());
  serveStdio(() => mcpServer(toolsFor(desk.client), desk), {
    transport: new StdioServerTransport(process.stdin, answers),
  });
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "serve the agent's tools over MCP on standard input and output",
  examples: ["waybill mcp --as builder.json"],
  define(command) {
    command.option("--dir <dir>", "the agent's folder, under which clones are made", ".");
    addBrokerOptions(command).action(serve);
  },
};
