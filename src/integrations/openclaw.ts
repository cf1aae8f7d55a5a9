import { resolve } from "node:path";
import { Client } from "../client/client.ts";
import { LOCAL_TOOLS, localDesk, requireAgent } from "../mcp/local-tools.ts";
import { failed, isFailure, type Reply } from "../mcp/tool.ts";
import { findIdentityFile, readIdentity } from "../node/identity.ts";
import { messageOf } from "../protocol/errors.ts";
import { SECOND } from "../protocol/time.ts";
import { guidanceFor } from "./guard.ts";
import { OwnWork } from "./own-work.ts";

const PROGRESS_EVERY_MS = 30 * SECOND;

/** As the manifest's schema has checked it. */
interface Config {
  identity?: string;
  url?: string;
  subagents?: boolean;
  subagentOutcome?: string;
}

interface Context {
  agentId?: string;
  sessionKey?: string;
  workspaceDir?: string;
}

interface Events {
  before_tool_call: { params: { command?: unknown; workdir?: unknown } };
  after_tool_call: { toolName: string; error?: string };
  subagent_spawned: { childSessionKey: string; agentId: string };
  subagent_ended: { targetSessionKey: string; outcome?: string };
}

/** The part of OpenClaw's plugin API that is used. Its own types come only with the whole program. */
export interface PluginApi {
  config: unknown;
  pluginConfig?: Config;
  logger: { warn(message: string): void };
  runtime: { agent: { resolveAgentWorkspaceDir(config: unknown, agentId: string): string } };
  registerTool(factory: (context: Context) => object, options: { name: string }): void;
  on<Name extends keyof Events>(
    name: Name,
    handler: (event: Events[Name], context: Context) => unknown,
    options?: { matcher: string[] },
  ): void;
}

/** Read for each use, so that the guard works before there is an identity, and a rotated token is picked up. */
function connect({ pluginConfig: config = {} }: PluginApi): Client {
  const identity = readIdentity(findIdentityFile(config.identity, ["agent"]));
  return requireAgent(new Client(identity, { url: config.url ?? (process.env.WAYBILL_URL || undefined) }));
}

function workspaceOf(api: PluginApi, { workspaceDir, agentId = "main" }: Context): string {
  return workspaceDir ?? api.runtime.agent.resolveAgentWorkspaceDir(api.config, agentId);
}

function registerTools(api: PluginApi): void {
  for (const tool of LOCAL_TOOLS) {
    const name = `waybill_${tool.name}`;
    const factory = (context: Context) => ({
      name,
      label: `Waybill ${tool.name}`,
      description: tool.description,
      parameters: tool.inputSchema,
      async execute(_id: string, input: unknown, signal?: AbortSignal) {
        const run = async () => tool.run(localDesk(connect(api), workspaceOf(api, context)), input, signal);
        const reply: Reply = await run().catch(failed);
        return {
          content: [{ type: "text", text: reply.text }],
          details: { ...reply, ok: !isFailure(reply) },
        };
      },
    });
    api.registerTool(factory, { name });
  }
}

function guardShell(api: PluginApi): void {
  async function guard({ params: { command, workdir } }: Events["before_tool_call"], context: Context) {
    const dir = resolve(workspaceOf(api, context), typeof workdir === "string" ? workdir : ".");
    const blockReason = typeof command === "string" ? await guidanceFor(command, dir) : undefined;
    return blockReason === undefined ? undefined : { block: true, blockReason };
  }
  api.on("before_tool_call", guard, { matcher: ["exec"] });
}

/** By session key. OpenClaw may register a plugin several times in one process. */
const subagents = new Map<string, { work: OwnWork; reportedAt: number }>();

/** OpenClaw may drop these events. A lost ending shows as `stuck`, never as success. */
function recordSubagents(api: PluginApi): void {
  const workOf = (session: string) =>
    new OwnWork(connect(api), `openclaw:${session}`, api.pluginConfig?.subagentOutcome);
  function observe<Name extends keyof Events>(
    name: Name,
    record: (event: Events[Name], context: Context) => Promise<unknown>,
  ) {
    api.on(name, (event, context) =>
      record(event, context).then(
        () => {},
        (error) => api.logger.warn(`waybill: ${name} was not recorded: ${messageOf(error)}`),
      ),
    );
  }
  observe("subagent_spawned", async ({ childSessionKey, agentId }) => {
    const work = workOf(childSessionKey);
    subagents.set(childSessionKey, { work, reportedAt: 0 });
    await Promise.all([work.delegated(`subagent of ${agentId}`), work.report("accepted")]);
  });
  observe("after_tool_call", async ({ toolName, error }, { sessionKey = "" }) => {
    const subagent = subagents.get(sessionKey);
    if (!subagent || error !== undefined || Date.now() - subagent.reportedAt < PROGRESS_EVERY_MS) return;
    subagent.reportedAt = Date.now();
    await subagent.work.report("progress", `tool ${toolName}`);
  });
  observe("subagent_ended", async ({ targetSessionKey, outcome = "no outcome" }) => {
    const known = subagents.get(targetSessionKey)?.work;
    subagents.delete(targetSessionKey);
    // These two also come when the session of a run that ended long ago is tidied away.
    if (!known && (outcome === "deleted" || outcome === "reset")) return;
    const work = known ?? workOf(targetSessionKey);
    await (outcome === "ok"
      ? work.report("completed")
      : work.report("cancelled", `the subagent ended: ${outcome}`));
  });
}

export function register(api: PluginApi): void {
  registerTools(api);
  guardShell(api);
  if (api.pluginConfig?.subagents !== false) recordSubagents(api);
}
