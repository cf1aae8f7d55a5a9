import { setTimeout as sleep } from "node:timers/promises";
import { Client as McpClient } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Pool } from "undici";
import { signGrant } from "../../src/api/grant-terms.ts";
import { openRunToken } from "../../src/client/run-token.ts";
import { DAY, formatTime, SECOND } from "../../src/protocol/time.ts";
import type { Bench } from "../support/bench.ts";
import { distantHost, ROUND_TRIP_MS } from "../support/distant.ts";
import { makeHome, type Served, serve } from "../support/home.ts";
import { durationOf, expectDecision, interleave, timeOnce, timeRatio } from "../support/measure.ts";
import { BIN } from "../support/processes.ts";

const ISSUE = "/api/v1/repos/owner/project/issues/12";

/** The MCP server as `waybill run` starts it: with a run token, and nothing else. */
async function startMcp(bench: Bench, { owner, signer, url }: Served): Promise<McpClient> {
  const terms = {
    ...{
      id: "g-000000000000",
      receiver: "builder",
      remote: "origin",
      branches: "agent/**",
      paths: ["**"],
      uses: 1,
    },
    ...{
      signed_at: formatTime(Date.now()),
      expires_at: formatTime(Date.now() + DAY),
      start: true,
      review: true,
    },
    ...({ ticketless: true, pull_requests: true } as const),
  };
  expectDecision(
    await owner.call("grant", { grant: signGrant(owner.identity.broker, terms, signer) }),
    "RECORDED",
  );
  const opened = await openRunToken(owner, { grant: terms.id });
  if ("reasons" in opened) throw new Error(`no run token: ${opened.reasons[0]?.message}`);
  const env = { PATH: String(process.env.PATH), WAYBILL_URL: url, WAYBILL_TOKEN: opened.token };
  const mcp = new McpClient({ name: "bench", version: "1" });
  await mcp.connect(new StdioClientTransport({ command: process.execPath, args: [BIN, "mcp"], env }));
  bench.defer(() => mcp.close());
  return mcp;
}

/** Reading an issue, against the same request on a connection that is kept open. The forge is a stand-in for Gitea. */
export async function forgeRead(bench: Bench): Promise<void> {
  const time = formatTime(Date.now());
  const issue = {
    number: 12,
    title: "A title of its own",
    body: bench.seeded.text(2048),
    state: "open",
    html_url: "",
  };
  const answers = new Map<string | undefined, object>([
    ["/api/v1/version", { version: "1.25.5" }],
    [ISSUE, { ...issue, user: { login: "owner" }, labels: [], created_at: time, updated_at: time }],
  ]);
  const { url, ca } = await distantHost(bench, (request, response) =>
    response.writeHead(answers.has(request.url) ? 200 : 404).end(JSON.stringify(answers.get(request.url))),
  );
  const remote = { name: "origin", url: `${url}/owner/project.git`, credential: "bench-token", ca };
  const served = await serve(bench, await makeHome(bench, { remotes: [remote] }));
  const mcp = await startMcp(bench, served);
  const pool = new Pool(url, { connect: { ca } });
  bench.defer(() => pool.destroy());
  const reads = {
    direct: async () => (await pool.request({ method: "GET", path: ISSUE })).body.json(),
    gated: () => mcp.callTool({ name: "issue_view", arguments: { number: 12 } }),
  };

  for (const pauseMs of [0, SECOND]) {
    const timed = (read: () => Promise<unknown>) => async () => {
      await sleep(pauseMs);
      return timeOnce(async () => {
        const answer = JSON.stringify(await read());
        if (!answer.includes(issue.title)) throw new Error(`the issue was not read: ${answer.slice(0, 500)}`);
      });
    };
    const contenders = { direct: timed(reads.direct), gated: timed(reads.gated) };
    const { direct, gated } = await interleave(contenders, bench.upTo(pauseMs ? 9 : 40, 5), pauseMs ? 1 : 10);
    bench.report({
      name: `A forge read by a running MCP server, at ${ROUND_TRIP_MS} ms${pauseMs ? ", after a pause" : ""}`,
      measured: durationOf(gated),
      result: { value: timeRatio(gated, direct), unit: "× the direct call", atMost: 1.2 },
      peakMb: served.peakMb(),
    });
  }
}
