import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { LOCAL_TOOLS } from "../../src/mcp/local-tools.ts";
import { approveStaged, sendPush } from "../mcp/session.ts";
import { GIT_ENV } from "../support/git.ts";
import { lacks } from "../support/needs.ts";
import { eventually, makeWorld } from "../support/world.ts";

const INSTALLED = process.env.WAYBILL_OPENCLAW;
const PLUGIN = fileURLToPath(new URL("../../plugins/openclaw", import.meta.url));
const LOOPBACK_ONLY = fileURLToPath(new URL("loopback-only.cjs", import.meta.url));
const lacksOpenClaw = lacks(
  "OpenClaw: set WAYBILL_OPENCLAW to what scripts/install-openclaw.sh prints",
  Boolean(INSTALLED),
);

/** By default OpenClaw shows a model only its core tools, and has it call the others by name. */
const deferred = (id, args) => ["tool_call", { id, args }];

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

/** A model that makes the calls of the first script whose name is in the conversation, one a turn. */
async function scriptedModel(scripts) {
  const heard = {};
  const server = createServer(async (request, response) => {
    const { messages } = await json(request);
    const said = JSON.stringify(messages.filter(({ role }) => role !== "assistant"));
    const name = Object.keys(scripts).find((each) => said.includes(each));
    const results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
    heard[name] = { results, said };
    const [tool, input] = scripts[name]?.[results.length] ?? [];
    const call = {
      index: 0,
      id: `call${results.length}`,
      type: "function",
      function: { name: tool, arguments: JSON.stringify(input) },
    };
    const delta = { role: "assistant", ...(tool ? { tool_calls: [call] } : { content: "Done." }) };
    const choices = [{ index: 0, delta, finish_reason: tool ? "tool_calls" : "stop" }];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify({ id: "scripted", choices })}\n\ndata: [DONE]\n\n`);
  });
  onTestFinished(() => void server.close());
  return { heard, url: `http://127.0.0.1:${await listen(server)}/v1` };
}

async function startGateway(world, model) {
  const probe = createServer();
  const port = await listen(probe);
  probe.close();
  const state = join(world.dir, "openclaw");
  const config = { identity: world.identityOf("builder"), url: world.broker.url };
  const scripted = {
    baseUrl: model.url,
    apiKey: "none",
    api: "openai-completions",
    models: [{ id: "script", name: "script", contextWindow: 200_000 }],
  };
  const settings = {
    update: { checkOnStart: false },
    logging: { file: join(state, "log") },
    gateway: {
      mode: "local",
      bind: "loopback",
      port,
      auth: { mode: "token", token: "test" },
      controlUi: { enabled: false },
      http: { endpoints: { chatCompletions: { enabled: true } } },
    },
    models: { catalogRefresh: { enabled: false }, providers: { scripted } },
    agents: {
      defaults: {
        model: { primary: "scripted/script" },
        workspace: join(state, "workspace"),
        skipBootstrap: true,
      },
    },
    plugins: {
      allow: ["waybill"],
      slots: { memory: "none" },
      load: { paths: [PLUGIN] },
      entries: { waybill: { enabled: true, config } },
    },
  };
  mkdirSync(join(state, "workspace"), { recursive: true });
  writeFileSync(join(state, "openclaw.json"), JSON.stringify(settings));
  const env = {
    ...GIT_ENV,
    PATH: `${INSTALLED}/node/bin:${process.env.PATH}`,
    HOME: state,
    NODE_OPTIONS: `--require ${JSON.stringify(LOOPBACK_ONLY)}`,
    OPENCLAW_STATE_DIR: state,
    OPENCLAW_NO_AUTO_UPDATE: "1",
    OPENCLAW_DISABLE_BONJOUR: "1",
    OPENCLAW_NO_RESPAWN: "1",
  };
  const child = spawn(`${INSTALLED}/node_modules/.bin/openclaw`, ["gateway", "run"], {
    env,
    cwd: state,
    detached: true,
  });
  const gateway = { log: "", post };
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (text) => {
      gateway.log += text;
    });
  onTestFinished(({ task }) => {
    if (task.result.state === "fail") console.error(gateway.log);
    if (child.exitCode === null) process.kill(-child.pid, "SIGKILL");
  });
  async function post(path, body) {
    const headers = { authorization: "Bearer test", "content-type": "application/json" };
    return (
      await fetch(`http://127.0.0.1:${port}${path}`, { method: "POST", headers, body: JSON.stringify(body) })
    ).json();
  }
  const isReady = () =>
    fetch(`http://127.0.0.1:${port}/readyz`).then(
      ({ ok }) => ok,
      () => false,
    );
  await eventually(async () => child.exitCode !== null || (await isReady()), 240_000);
  return gateway;
}

test("the manifest declares exactly the tools", () => {
  const { contracts } = JSON.parse(readFileSync(join(PLUGIN, "openclaw.plugin.json"), "utf8"));
  expect(contracts.tools).toEqual(LOCAL_TOOLS.map(({ name }) => `waybill_${name}`));
});

test.skipIf(lacksOpenClaw)(
  "in the real OpenClaw, a direct push is blocked, a handoff lands, and a subagent is recorded",
  { timeout: 480_000 },
  async () => {
    expect(INSTALLED, "WAYBILL_OPENCLAW").toBeTruthy();
    const world = await makeWorld();
    await sendPush(world, "flag");
    const model = await scriptedModel({
      "parent-script": [
        ["exec", { command: "git push origin HEAD:refs/heads/direct", workdir: world.repo.work }],
        deferred("waybill_claim", { key: "flag" }),
        [
          "exec",
          { command: "cd waybill-work/flag && echo 1 > src/a && git add . && git commit -qm a && git push" },
        ],
        deferred("sessions_spawn", { task: "child-script", context: "isolated" }),
      ],
      "child-script": [deferred("waybill_status", {})],
    });
    const gateway = await startGateway(world, model);
    await gateway.post("/v1/chat/completions", {
      model: "openclaw",
      messages: [{ role: "user", content: "parent-script" }],
    });
    const { results, said } = model.heard["parent-script"];
    expect(said).toContain("Take a Waybill handoff");
    expect(results[0]).toContain("does not go to the Waybill broker");
    expect(await world.tip("direct")).toBeUndefined();
    expect(results[1]).toContain("Claimed flag");
    expect(results[2]).toContain("Staged");

    const commit = await approveStaged(world, "flag");
    const { result } = await gateway.post("/tools/invoke", { tool: "waybill_wait", args: { key: "flag" } });
    expect(result.details.state).toBe("verified");
    expect(await world.tip("agent/flag")).toBe(commit);

    const waiting = async () =>
      (await world.client("owner").call("status", { state: "waiting" })).operations[0];
    const { operation_id } = await eventually(waiting, 120_000);
    expect(operation_id).toMatch(/^openclaw:agent:main:subagent:/);
    const receipts = JSON.stringify(
      (await world.receipts()).filter((each) => JSON.stringify(each).includes(operation_id)),
    );
    expect(receipts).toMatch(/"delegated".*"accepted".*tool waybill_status.*"completed"/);
    expect(receipts).not.toContain("child-script");
    expect(gateway.log).not.toContain("loopback only");
  },
);
