// A read through a gated tool, by a running `waybill mcp`, against the same read straight from its distant server.
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { Agent, setGlobalDispatcher } from "undici";
import { type Bench, counted } from "../support/bench.ts";
import { distantHost, ROUND_TRIP_MS } from "../support/distant.ts";
import { makeHome, serve } from "../support/home.ts";
import { durationOf, interleave, timeOnce, timeRatio } from "../support/measure.ts";
import { BIN, waybill } from "../support/processes.ts";

/** Long enough for the broker to list the tools again beside the read. */
const LULL_MS = 2500;

export async function toolRead(bench: Bench): Promise<void> {
  let text = "";
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "notes", version: "1" });
    server.registerTool("read", {}, () => ({ content: [{ type: "text", text }] }));
    return server;
  });
  const serveNode = toNodeHandler(handler);
  const { url, ca } = await distantHost(
    bench,
    (request, response) => void serveNode(request as never, response),
  );
  const caFile = join(bench.folder("authority"), "ca.pem");
  writeFileSync(caFile, ca);
  process.env.SSL_CERT_FILE = caFile;
  setGlobalDispatcher(new Agent({ connect: { ca }, keepAliveTimeout: 60_000 }));

  const made = await makeHome(bench);
  // Not in the benchmark's own folder, since no secret is taken from a checkout.
  const token = join(mkdtempSync(join(tmpdir(), "waybill-bench-")), "token");
  bench.defer(() => rmSync(dirname(token), { recursive: true }));
  writeFileSync(token, randomUUID());
  const server = ["--url", url, "--credential-file", token, "--read", "read"];
  await waybill(["tool", "add", "notes", "--home", made.home.dir, ...server]);
  const served = await serve(bench, made);
  const identity = made.home.path("identities", "builder.json");
  const args = [BIN, "mcp", "--as", identity, "--url", served.url];
  const [direct, gated] = ["direct", "gated"].map((name) => new Client({ name, version: "1" })) as [
    Client,
    Client,
  ];
  await direct.connect(new StreamableHTTPClientTransport(new URL(url)));
  await gated.connect(new StdioClientTransport({ command: process.execPath, args }));
  bench.defer(() => Promise.all([direct.close(), gated.close()]));

  for (const [bytes, lull, rounds] of [
    [1000, 0, 40],
    [1000, LULL_MS, 7],
    [100_000, 0, 40],
  ] as const) {
    text = bench.seeded.text(bytes);
    const read = (client: Client, name: string) => async () => {
      await sleep(lull);
      return timeOnce(async () => {
        const [part] = (await client.callTool({ name })).content;
        if (part?.type !== "text" || part.text !== text) throw new Error(`${name} gave another text`);
      });
    };
    const laps = await interleave(
      { direct: read(direct, "read"), gated: read(gated, "notes__read") },
      bench.upTo(rounds, 3),
      2,
    );
    bench.report({
      name: `A read of ${counted(bytes)} bytes through a gated tool at ${ROUND_TRIP_MS} ms${lull ? ", after a lull" : ""}`,
      measured: durationOf(laps.gated),
      result: { value: timeRatio(laps.gated, laps.direct), unit: "× the direct call", atMost: 1.2 },
      peakMb: served.peakMb(),
    });
  }
}
