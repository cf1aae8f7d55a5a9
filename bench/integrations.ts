// What an agent's way in costs: each client call and MCP tool against the same request made by hand, and the hook.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import type { Transport } from "@modelcontextprotocol/client";
import { ENDPOINTS, type EndpointName } from "../src/api/endpoints.ts";
import type { Assignment } from "../src/client/compose.ts";
import { sendHandoff } from "../src/client/send.ts";
import type { Reply } from "../src/mcp/tool.ts";
import type { Bench, Suite } from "./frame.ts";
import { makeHome, type Served, serve } from "./home.ts";
import { type Contender, expectDecision, interleave, timeEach, timeRatio, times } from "./measure.ts";
import { BIN, git, node, run, waybill } from "./processes.ts";

const ROUNDS = 5;
const WARM_UPS = 2;

type Input = { key?: string } & Record<string, unknown>;
type Call<Name> = (name: Name, input: Input) => Promise<object>;

interface Step {
  tool: string;
  endpoint: EndpointName;
  input?: Input;
  /** Which of a handoff's key and claim token it is given. */
  takes: "nothing" | "key" | "claim";
}

/** A handoff's life, so that each step finds what the one before it left. */
const STEPS: Step[] = [
  { tool: "inbox", endpoint: "inbox", takes: "nothing" },
  { tool: "check", endpoint: "show", takes: "key" },
  { tool: "claim", endpoint: "claim", takes: "claim" },
  { tool: "status", endpoint: "show", takes: "key" },
  { tool: "report", endpoint: "report", takes: "claim", input: { event: "progress" } },
  { tool: "wait", endpoint: "wait", takes: "claim", input: { seconds: 0 } },
  { tool: "ask", endpoint: "ask", takes: "claim", input: { text: "Which one?" } },
  { tool: "complete", endpoint: "complete", takes: "claim" },
];

/** With no retry and no validation, by the HTTP library that the compared client uses. */
function bareCall({ url, identities }: Served, library: "http" | "fetch"): Call<EndpointName> {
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

async function sendMany(
  bench: Bench,
  { owner }: Served,
  count: number,
  more: (key: string) => Partial<Assignment>,
) {
  const keys = times(count, () => bench.seeded.bytes(8).toString("hex"));
  const send = async (key: string) =>
    expectDecision(
      await sendHandoff(owner, { key, to: "builder", purpose: "Sum it up", ...more(key) }),
      "RECORDED",
    );
  await timeEach(keys, send, 16);
  return keys.map((key) => ({ key, claim_token: bench.seeded.claimToken() }));
}

function succeeded(answer: object): void {
  const { decision = "OK", error } = answer as { decision?: string; error?: object };
  expectDecision(error ?? { ...answer, decision }, "OK", "ACCEPT", "RECORDED", "SETTLED");
}

async function compare(
  bench: Bench,
  name: string,
  ours: Contender,
  bare: Contender,
  unit: string,
  atMost = 2,
) {
  const timings = await interleave({ ours, bare }, ROUNDS, WARM_UPS);
  bench.report({ name, timing: timings.ours, value: timeRatio(timings.ours, timings.bare), unit, atMost });
}

async function timeSteps(
  bench: Bench,
  served: Served,
  way: { name: string; library: "http" | "fetch"; call(step: Step, input: Input): Promise<object> },
): Promise<void> {
  const lap = bench.upTo(40, 5);
  const work = () => sendMany(bench, served, lap * (ROUNDS + WARM_UPS), () => ({ expect: "review" }));
  const [ours, theirs, bare] = [await work(), await work(), bareCall(served, way.library)];
  for (const step of STEPS) {
    function contender(handoffs: typeof ours, call: (input: Input) => Promise<object>): Contender {
      const inputs = handoffs.map(({ key, claim_token }) => ({
        ...{ nothing: {}, key: { key }, claim: { key, claim_token } }[step.takes],
        ...step.input,
      }));
      return () => timeEach(inputs.splice(0, lap), (input) => call(input).then(succeeded));
    }
    await compare(
      bench,
      `${step.tool}, ${way.name}`,
      contender(ours, (input) => way.call(step, input)),
      contender(theirs, (input) => bare(step.endpoint, input)),
      `× bare ${way.library}`,
    );
  }
}

/** A push has no one request, so its yardstick is git itself. Each is staged in place of the last. */
async function timePropose(bench: Bench, served: Served, call: Call<string>): Promise<void> {
  async function pusher(push: (key: string, dir: string) => Promise<unknown>): Promise<Contender> {
    const plan = (key: string) => ({ push: { remote: "origin", branch: `agent/${key}` } });
    const [{ key = "" } = {}] = await sendMany(bench, served, 1, plan);
    const { folder = "" } = expectDecision(await call("claim", { key }), "ACCEPT") as Reply;
    return async () => {
      writeFileSync(join(folder, "file"), bench.seeded.bytes(100));
      await git(folder, "add", "file");
      await git(folder, "commit", "--quiet", "--message", "Change the file");
      return timeEach([key], () => push(key, folder));
    };
  }
  async function gitPush(_key: string, cwd: string) {
    const { stderr } = await run("git", ["push"], { cwd, codes: [1] });
    if (!stderr.includes("Staged")) throw new Error(stderr);
  }
  const tool = await pusher(async (key) => expectDecision(await call("propose", { key }), "STAGED"));
  await compare(bench, "propose, MCP over stdio", tool, await pusher(gitPush), "× git push");
}

/** A packet must be written and signed, so its yardstick is the client. */
async function timeSend(bench: Bench, served: Served, call: Call<string>): Promise<void> {
  const [mine, theirs] = await sendMany(bench, served, 2, () => ({ expect: "review" }));
  if (!mine || !theirs) throw new Error("nothing was sent");
  expectDecision(await call("claim", { key: mine.key }), "ACCEPT");
  expectDecision(await served.builder.call("claim", theirs), "ACCEPT");
  const part = () => ({ key: bench.seeded.bytes(8).toString("hex"), to: "builder", purpose: "Do a part" });
  const sends = (send: (assignment: ReturnType<typeof part>) => Promise<object>) => () =>
    timeEach(times(bench.upTo(10), part), (each) => send(each).then(succeeded));
  const parent = { key: theirs.key, claimToken: theirs.claim_token };
  const tool = sends((each) => call("send", { ...each, parent: mine.key }));
  const client = sends((each) => sendHandoff(served.builder, { ...each, parent }));
  await compare(bench, "send, MCP over stdio", tool, client, "× the client");
}

/** What the protocol costs by itself: a call that is turned back for its input, before the broker is asked anything. */
async function timeFloor(
  bench: Bench,
  served: Served,
  name: string,
  library: "http" | "fetch",
  call: Call<string>,
) {
  const [{ key = "" } = {}] = await sendMany(bench, served, 1, () => ({}));
  const request = bareCall(served, library);
  const calls = (work: () => Promise<unknown>) => () => timeEach(times(bench.upTo(40, 5), String), work);
  const empty = calls(async () => expectDecision(await call("check", {}), "ERROR"));
  const bare = calls(() => request("show", { key }).then(succeeded));
  const timings = await interleave({ empty, bare }, ROUNDS, WARM_UPS);
  const value = timeRatio(timings.empty, timings.bare);
  bench.report({
    name: `no work at all, ${name}`,
    timing: timings.empty,
    value,
    unit: `× bare ${library} status`,
  });
}

/** Claude Code waits for this before every shell command. */
export async function timeHook(bench: Bench): Promise<void> {
  const cwd = bench.folder("project");
  const event = JSON.stringify({ hook_event_name: "PreToolUse", cwd, tool_input: { command: "npm test" } });
  const starts = (start: (options: { input: Readable }) => Promise<unknown>) => () =>
    timeEach(
      times(bench.upTo(10), () => ({ input: Readable.from([event]) })),
      start,
    );
  const hook = starts((options) => waybill(["hook", "claude-code"], options));
  await compare(
    bench,
    "Claude Code's hook",
    hook,
    starts(() => node(["-e", "0"])),
    "× node -e 0",
    1.6,
  );
}

export async function timeCalls(bench: Bench): Promise<void> {
  const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const served = await serve(
    bench,
    await makeHome(bench, { policy: { trusted_senders: ["owner", "builder"] } }),
  );
  await timeSteps(bench, served, {
    name: "client",
    library: "http",
    call: ({ endpoint }, input) => served.builder.call(endpoint, input as never),
  });

  const headers = { authorization: `Bearer ${served.identities.builder.token}` };
  const overHttp = new StreamableHTTPClientTransport(new URL(`${served.url}/mcp`), {
    requestInit: { headers },
  });
  const remote = await mcpCall(bench, overHttp);
  await timeSteps(bench, served, {
    name: "MCP over HTTP",
    library: "fetch",
    call: ({ tool }, input) => remote(tool, input),
  });

  await timeFloor(bench, served, "MCP over HTTP", "fetch", remote);

  const env = { ...(process.env as Record<string, string>), ...served.envOf("builder") };
  const overStdio = new StdioClientTransport({
    command: process.execPath,
    args: [BIN, "mcp"],
    env,
    cwd: bench.folder("agent"),
  });
  const local = await mcpCall(bench, overStdio);
  await timeSteps(bench, served, {
    name: "MCP over stdio",
    library: "http",
    call: ({ tool }, { claim_token: _kept, ...input }) => local(tool, input),
  });
  await timeFloor(bench, served, "MCP over stdio", "http", local);
  await timePropose(bench, served, local);
  await timeSend(bench, served, local);
}

export const suite: Suite = {
  async run(bench) {
    // Before the SDK is loaded: a large process is slow to spawn from, which would flatter the ratio.
    await timeHook(bench);
    await timeCalls(bench);
  },
};
