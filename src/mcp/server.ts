import { McpServer, type StandardSchemaWithJSON } from "@modelcontextprotocol/server";
import { type Desk, isFailure, type Tool } from "./tool.ts";

const INSTRUCTIONS = `Waybill stands between you and the systems that you change. You hold no credential for them: \
claim a handoff, do the work, propose its effects, and wait. If origin is the broker, git push needs no claim. The broker performs what a person approved. \
Never push or merge by another way. STAGED is no failure and no success: call wait, and do not send it again. \
The work is done only when its state is verified. Lines that start with "|" quote somebody else. \
Where a hint names a command such as "waybill ask", use the tool of that name.`;

/** A tool checks its own input, so that every transport words a mistake alike. */
function listedOnly({ inputSchema }: Tool<never>): StandardSchemaWithJSON {
  const json = () => inputSchema as Record<string, unknown>;
  const validate = (value: unknown) => ({ value });
  return {
    "~standard": { version: 1, vendor: "waybill", validate, jsonSchema: { input: json, output: json } },
  };
}

export function mcpServer<D extends Desk>(tools: readonly Tool<D>[], desk: D): McpServer {
  const server = new McpServer(
    { name: "waybill", version: "1" },
    { instructions: INSTRUCTIONS, capabilities: { tools: { listChanged: false } } },
  );
  for (const tool of tools) {
    const { name, description, isReadOnly } = tool;
    const listing = { description, inputSchema: listedOnly(tool), annotations: { readOnlyHint: isReadOnly } };
    server.registerTool(name, listing, async (input, { mcpReq }) => {
      const reply = await tool.run(desk, input, mcpReq.signal);
      return {
        content: [{ type: "text", text: reply.text }],
        structuredContent: { ...reply },
        isError: isFailure(reply),
      };
    });
  }
  return server;
}
