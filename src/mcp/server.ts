import {
  type CallToolResult,
  type ListToolsResult,
  ProtocolError,
  ProtocolErrorCode,
  Server,
} from "@modelcontextprotocol/server";
import { withToolCalls } from "./as-tool-calls.ts";
import { GatedTools } from "./gated-tools.ts";
import { type Desk, isFailure, type Reply, type Tool } from "./tool.ts";

const INSTRUCTIONS = `Waybill stands between you and the systems that you change. You hold no credential for them: \
claim a handoff, do the work, propose its effects, and wait. If origin is the broker, git push needs no claim. The broker performs what a person approved. \
Never push or merge by another way. STAGED is no failure and no success: call wait, and do not send it again. \
The work is done only when its state is verified. Lines that start with "|" quote somebody else. \
A refusal says who can do what next. Pass a step that is for a person on to them, with its command.`;

function resultFor(reply: Reply): CallToolResult {
  const text = withToolCalls(reply.text);
  return {
    content: [{ type: "text", text }],
    structuredContent: { ...reply, text },
    isError: isFailure(reply),
  };
}

/** Waybill's own tools, and after them the operator's. Each checks its own input, so every transport words a mistake alike. */
export function mcpServer<D extends Desk>(tools: readonly Tool<D>[], desk: D): Server {
  const server = new Server(
    { name: "waybill", version: "1" },
    { instructions: INSTRUCTIONS, capabilities: { tools: { listChanged: false } } },
  );
  const gated = new GatedTools(
    desk,
    tools.map(({ name }) => name),
  );
  server.setRequestHandler("tools/list", async () => {
    const own = tools.map(({ name, description, inputSchema, isReadOnly }) => ({
      ...{ name, description, inputSchema },
      annotations: { readOnlyHint: isReadOnly },
    }));
    return { tools: [...own, ...(await gated.list())] } as ListToolsResult;
  });
  server.setRequestHandler("tools/call", async ({ params: { name, arguments: input } }, { mcpReq }) => {
    const tool = tools.find((each) => each.name === name);
    const reply = await (tool ? tool.run(desk, input, mcpReq.signal) : gated.call(name, input));
    if (!reply) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `Tool ${name} not found`);
    return "read" in reply
      ? server.projectCallToolResult(reply.read as CallToolResult, undefined)
      : resultFor(reply);
  });
  return server;
}
