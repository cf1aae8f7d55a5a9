// What an agent's way in costs: each client call and MCP tool against the same request made by hand, and the hook.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import type { EndpointName, InputOf, OutputOf } from "../src/api/endpoints.ts";
import { Client } from "../src/client/client.ts";
import type { Assignment } from "../src/client/compose.ts";
import { sendHandoff } from "../src/client/send.ts";
import type { Reply } from "../src/mcp/tool.ts";
import { bareCall, type Input, mcpOverHttp, mcpOverStdio, type Way } from "./calls.ts";
import { type Case, prepared } from "./cases.ts";
import { agedHome } from "./fill.ts";
import type { Bench, Suite } from "./frame.ts";
import { type Served, serve } from "./home.ts";
import { type Contender, expectDecision, interleave, timeEach, timeRatio, times } from "./measure.ts";
import { git, node, run, waybill, waybillWithPeak } from "./processes.ts";

const ROUNDS = 5;
const WARM_UPS = 2;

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
  { lap: ours, peakMb, atMost = 2 }: Case,
  bare: Contender,
  unit: string,
) {
  const timings = await interleave({ ours, bare }, ROUNDS, WARM_UPS);
  bench.report({
    name,
    timing: timings.ours,
    value: timeRatio(timings.ours, timings.bare),
    unit,
    atMost,
    peakMb: await peakMb?.(),
  });
}

async function timeSteps(
  bench: Bench,
  served: Served,
  way: Omit<Way, "call">,
  take: (step: Step, input: Input) => Promise<object>,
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
      { lap: contender(ours, (input) => take(step, input)), peakMb: way.peakMb },
      contender(theirs, (input) => bare(step.endpoint, input)),
      `× bare ${way.library}`,
    );
  }
}

/** A push has no one request, so its yardstick is git itself. Each is staged in place of the last. */
async function timePropose(bench: Bench, served: Served, { call, peakMb }: Way): Promise<void> {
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
  await compare(bench, "propose, MCP over stdio", { lap: tool, peakMb }, await pusher(gitPush), "× git push");
}

/** A packet must be written and signed, so its yardstick is the client. */
async function timeSend(bench: Bench, served: Served, { call, peakMb }: Way): Promise<void> {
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
  await compare(bench, "send, MCP over stdio", { lap: tool, peakMb }, client, "× the client");
}

/** Writes and signs a packet as the client does, and keeps it instead of sending it. */
class Drafter extends Client {
  drafted: InputOf<"send"> | undefined;

  override async call<N extends EndpointName>(name: N, input: InputOf<N>): Promise<OutputOf<N>> {
    if (name !== "send") return super.call(name, input);
    this.drafted = input as InputOf<"send">;
    return { decision: "RECORDED" } as OutputOf<N>;
  }
}

/** The broker's own tool takes a packet that is signed already, as the endpoint does. */
async function timePacket(bench: Bench, served: Served, { name, library, call, peakMb }: Way): Promise<void> {
  const drafter = new Drafter(served.identities.builder, { url: served.url });
  const sends = (send: (packet: Input, files: { path: string; base64: string }[]) => Promise<object>) =>
    prepared(bench.upTo(10), async () => {
      const [held] = await sendMany(bench, served, 1, () => ({ expect: "review" }));
      if (!held) throw new Error("nothing was sent");
      expectDecision(await served.builder.call("claim", held), "ACCEPT");
      const parent = { key: held.key, claimToken: held.claim_token };
      await sendHandoff(drafter, { key: bench.seeded.hex(16), to: "builder", purpose: "Do a part", parent });
      const { files = [], ...packet } = drafter.drafted ?? {};
      return async () => expectDecision(await send(packet, files), "RECORDED");
    });
  const request = bareCall(served, library);
  const tool = sends((packet, files) =>
    call("send", { ...packet, files: files.map(({ path, base64 }) => ({ path, text: atob(base64) })) }),
  );
  const bare = sends((packet, files) => request("send", { ...packet, files }));
  await compare(bench, `send, ${name}`, { lap: tool, peakMb }, bare, `× bare ${library}`);
}

/** What the protocol costs by itself: a call that is turned back for its input, before the broker is asked anything. */
async function timeFloor(bench: Bench, served: Served, { name, library, call, peakMb }: Way) {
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
    peakMb: peakMb(),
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
  const args = ["hook", "claude-code"];
  const hook = starts((options) => waybill(args, options));
  const peakMb = async () => (await waybillWithPeak(args, { input: Readable.from([event]) })).peakMb;
  await compare(
    bench,
    "Claude Code's hook",
    { lap: hook, peakMb, atMost: 1.6 },
    starts(() => node(["-e", "0"])),
    "× node -e 0",
  );
}

export async function timeCalls(bench: Bench): Promise<void> {
  const served = await serve(
    bench,
    await agedHome(bench, { policy: { trusted_senders: ["owner", "builder"] } }),
  );
  await timeSteps(
    bench,
    served,
    { name: "client", library: "http", peakMb: served.peakMb },
    ({ endpoint }, input) => served.builder.call(endpoint, input as never),
  );

  const remote = await mcpOverHttp(bench, served);
  await timeSteps(bench, served, remote, ({ tool }, input) => remote.call(tool, input));
  await timeFloor(bench, served, remote);
  await timePacket(bench, served, remote);

  const local = await mcpOverStdio(bench, served);
  await timeSteps(bench, served, local, ({ tool }, { claim_token: _kept, ...input }) =>
    local.call(tool, input),
  );
  await timeFloor(bench, served, local);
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
