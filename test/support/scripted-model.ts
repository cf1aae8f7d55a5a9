// A stand-in for a model, on loopback, for the real Claude Code, Codex and opencode.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { lacks, listen } from "../e2e/setup/support.ts";

const INSTALLED = process.env.WAYBILL_AGENTS ?? "";
export const MODEL_KEY = "made-up-model-key-0c41";

export const lacksAgents = lacks(
  "the real agents: set WAYBILL_AGENTS to what scripts/install-agents.sh prints",
  INSTALLED !== "" && existsSync(join(INSTALLED, "node_modules/.bin/claude")),
);

/** For each agent: its words for one task, and the settings and variables that point it at a model's URL. */
export const AGENTS = {
  claude: {
    command: (task) => ["claude", "-p", task],
    files: () => ({}),
    env: (url) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: MODEL_KEY }),
  },
  codex: {
    command: (task) => ["codex", "exec", task],
    files: (url) => ({
      ".codex/config.toml": `model = "scripted"
model_provider = "scripted"
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false }
[model_providers.scripted]
name = "Scripted"
base_url = "${url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
`,
    }),
    env: () => ({ OPENAI_API_KEY: MODEL_KEY }),
  },
  opencode: {
    command: (task) => ["opencode", "run", task],
    files: (url) => ({
      ".config/opencode/opencode.json": `// Comments are allowed here.
{ "model": "anthropic/claude-sonnet-4-5", "provider": { "anthropic": { "options": { "baseURL": "${url}/v1" } } } }`,
    }),
    env: () => ({
      ANTHROPIC_API_KEY: MODEL_KEY,
      ...Object.fromEntries(
        ["MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE"].map((name) => [
          `OPENCODE_DISABLE_${name}`,
          "1",
        ]),
      ),
    }),
  },
};

/** Installs an agent in the home folder of a person from person.ts, with the model as its own. */
export async function giveAgent(person, name, model) {
  person.mount(INSTALLED, "agents");
  person.write(AGENTS[name].files(model.url));
  Object.assign(person.env, AGENTS[name].env(model.url), {
    PATH: `${person.home}/agents/node_modules/.bin:${person.env.PATH}`,
  });
  await person.reach(model.url);
}

/** A step as a call of one of the tools that the agent offered. */
function callFor(step, offered) {
  const tools = offered.flatMap((tool) =>
    tool.type === "namespace"
      ? tool.tools.map(({ name }) => ({ name, namespace: tool.name }))
      : { name: tool.name },
  );
  const wanted = step.shell ? /^(bash|exec_command)$/i : new RegExp(`waybill_+${step.tool}$`);
  const tool = tools.find(({ name, namespace }) =>
    wanted.test(step.shell || !namespace ? name : `${namespace}_${name}`),
  );
  if (!tool) throw new Error(`no tool for ${JSON.stringify(step)} among ${tools.map(({ name }) => name)}`);
  if (!step.shell) return { ...tool, input: step.input ?? {} };
  const input =
    tool.name === "exec_command"
      ? { cmd: step.shell, yield_time_ms: 30_000 }
      : { command: step.shell, description: "A step" };
  return { ...tool, input };
}

const textOf = (content) =>
  typeof content === "string" ? content : content.map((part) => part.text ?? "").join("\n");

const ANTHROPIC = {
  resultsIn: ({ messages }) =>
    messages
      .flatMap(({ content }) => content)
      .flatMap((part) => (part.type === "tool_result" ? textOf(part.content ?? "") : [])),
  events(id, call, text) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const [content_block, delta] = call
      ? [
          { type: "tool_use", id, name: call.name, input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(call.input) },
        ]
      : [
          { type: "text", text: "" },
          { type: "text_delta", text },
        ];
    return [
      {
        type: "message_start",
        message: {
          id: `msg_${id}`,
          type: "message",
          role: "assistant",
          model: "scripted",
          content: [],
          usage,
        },
      },
      { type: "content_block_start", index: 0, content_block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};

const OPENAI = {
  resultsIn: ({ input }) =>
    input.flatMap((item) => (item.type === "function_call_output" ? textOf(item.output) : [])),
  events(id, call, text) {
    const item = call
      ? {
          type: "function_call",
          call_id: id,
          name: call.name,
          namespace: call.namespace,
          arguments: JSON.stringify(call.input),
        }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text }] };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      {
        type: "response.completed",
        response: { id, usage: { input_tokens: 1, output_tokens: 1, total_tokens: 2 } },
      },
    ];
  },
};

/**
 * Answers each request that offers tools with the next step: `{ shell }`, or `{ tool, input }` for one of Waybill's
 * MCP tools, or `{ say }` for its last words. `steps` may be a function of the request's text. `results` holds what each step gave, and `requests` the bodies that offered tools.
 */
export async function scriptedModel(steps) {
  const model = { url: "", requests: [], results: [], faults: [] };
  const { url } = await listen(async (request, response) => {
    const { pathname } = new URL(request.url, "http://model");
    const dialect = { "/v1/messages": ANTHROPIC, "/v1/responses": OPENAI }[pathname];
    if (pathname.endsWith("/count_tokens")) return response.end('{"input_tokens":1}');
    if (!dialect || request.method !== "POST") return response.writeHead(404).end();
    const body = await json(request);
    let call: object | undefined;
    let words = "Finished.";
    if (body.tools?.length > 0) {
      model.requests.push(body);
      model.results = dialect.resultsIn(body);
      const step = (typeof steps === "function" ? steps(JSON.stringify(body)) : steps)[model.results.length];
      words = step?.say ?? words;
      try {
        call = step && !step.say && callFor(step, body.tools);
      } catch (error) {
        model.faults.push(error.message);
      }
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of dialect.events(`call_${model.requests.length}`, call, words))
      response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    return response.end();
  });
  model.url = url;
  return model;
}
