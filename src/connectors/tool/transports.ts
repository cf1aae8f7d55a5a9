// The two ways to an MCP server. Each bounds what the server can make the broker read, and sends nothing twice.
import { PassThrough, Readable } from "node:stream";
import {
  type FetchLike,
  type JSONRPCMessage,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { giveWay } from "../../node/give-way.ts";
import { messageOf } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import { isObject, own } from "../../protocol/values.ts";
import type { WalledTool } from "../../wall/tool.ts";
import { type HttpAnswer, request } from "../outbound/request.ts";
import { describeEnding, type Launch, redactorFor } from "./launch.ts";
import { LONGEST_ANSWER_BYTES, Tail } from "./output.ts";
import { SECRET_IN_HEADER, timeoutOf } from "./settings.ts";

/** More than this in one second is a flood. */
const MOST_A_SECOND = { lines: 5000, bytes: 8 * LONGEST_ANSWER_BYTES };
const COMPLAINT_BYTES = 16 * 1024;
const KEPT_OPEN_MS = 30 * SECOND;
const NEWLINE = 10;

const tooLong = () => new Error(`it sent a message of over ${LONGEST_ANSWER_BYTES / 2 ** 20} MiB`);

/** The library cannot write a long integer. No parsed text holds a lone surrogate, so one marks its digits. */
export function markIntegers(value: unknown): unknown {
  if (typeof value === "bigint") return `\ud800${value}`;
  if (Array.isArray(value)) return value.map(markIntegers);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, markIntegers(member)]));
}

const unmarked = (json: string) => json.replace(/(?<!\\)"\\ud800(-?\d+)"/g, "$1");

/** A line of JSON for each message, to a program behind its wall. */
export class WalledTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: Transport["onclose"];
  /** Why it closed, with the last of what the server complained of. */
  cause: string | undefined;
  readonly #launch: Launch;
  #tool: WalledTool | undefined;

  constructor(launch: Launch) {
    this.#launch = launch;
  }

  async start(): Promise<void> {
    const tool = await this.#launch.start(this.#launch.settings.command ?? []);
    this.#tool = tool;
    const complaints = new Tail(tool.stderr, COMPLAINT_BYTES);
    const reading = this.#read(tool.stdout).catch((error) => {
      this.cause = messageOf(error);
      tool.kill();
    });
    void Promise.all([tool.ended, reading, complaints.done]).then(([ending]) => {
      const said = complaints
        .text(redactorFor(this.#launch.settings, this.#launch.secrets))
        .trim()
        .slice(-1000);
      this.cause ??= `${describeEnding(ending)}${said && `, and said: ${said}`}`;
      this.onclose?.();
    });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#tool?.stdin.write(`${unmarked(JSON.stringify(message))}\n`);
  }

  async close(): Promise<void> {
    this.#tool?.kill();
    await this.#tool?.ended;
  }

  async #read(stream: Readable): Promise<void> {
    let line = { pieces: [] as Buffer[], bytes: 0 };
    let second = { since: 0, lines: 0, bytes: 0 };
    for await (let rest of stream as AsyncIterable<Buffer>) {
      if (performance.now() - second.since > SECOND)
        second = { since: performance.now(), lines: 0, bytes: 0 };
      second.bytes += rest.length;
      for (let end = rest.indexOf(NEWLINE); end !== -1; end = rest.indexOf(NEWLINE)) {
        if (++second.lines > MOST_A_SECOND.lines || second.bytes > MOST_A_SECOND.bytes)
          throw new Error("it flooded the broker with output");
        this.#take(Buffer.concat([...line.pieces, rest.subarray(0, end)]).toString());
        line = { pieces: [], bytes: 0 };
        rest = rest.subarray(end + 1);
        await giveWay();
      }
      line.pieces.push(rest);
      line.bytes += rest.length;
      if (line.bytes > LONGEST_ANSWER_BYTES) throw tooLong();
    }
  }

  #take(line: string): void {
    let message: JSONRPCMessage | undefined;
    try {
      message = line.trimStart().startsWith("{") ? JSON.parse(line) : undefined;
    } catch {
      // Many servers print a greeting or their log among their messages.
    }
    if (message?.jsonrpc === "2.0") this.onmessage?.(message);
  }
}

async function passOn({ body }: HttpAnswer, to: PassThrough): Promise<void> {
  let bytes = 0;
  for await (const piece of body) {
    bytes += piece.length;
    if (bytes > LONGEST_ANSWER_BYTES) throw tooLong();
    if (!to.destroyed) to.write(piece);
    await giveWay();
  }
}

/** By the broker's own client, so that its proxy and its certificate authorities hold here too. */
function fetchFor({ settings, secrets }: Launch): FetchLike {
  const secretHeaders = Object.entries(settings.headers ?? {}).map(([name, value]) => [
    name,
    value.replace(SECRET_IN_HEADER, (_, variable: string) => own(secrets, variable) ?? ""),
  ]);
  return (url, { method = "GET", headers: given, body, signal } = {}) =>
    new Promise((resolve, reject) => {
      const headers = { ...Object.fromEntries(new Headers(given)), ...Object.fromEntries(secretHeaders) };
      // A standing stream would only announce changes, and the tools are listed again before each effect.
      if (method === "GET" && !headers["last-event-id"]) return resolve(new Response(null, { status: 405 }));
      const stream = new PassThrough().on("error", () => {});
      const outgoing = {
        ...{ method, url: String(url), headers, timeoutMs: timeoutOf(settings), maxIdleMs: KEPT_OPEN_MS },
        body: typeof body === "string" ? unmarked(body) : undefined,
        ...(signal && { signal }),
      };
      request(outgoing, (answer) => {
        const { statusCode: status } = answer;
        if (status >= 300 && status < 400)
          throw new Error("it redirects elsewhere; give the address that it names");
        const pairs = Object.entries(answer.headers).map(([name, value]): [string, string] => [
          name,
          String(value),
        ]);
        const content = [204, 205].includes(status) ? null : (Readable.toWeb(stream) as ReadableStream);
        resolve(new Response(content, { status, headers: pairs }));
        return passOn(answer, stream);
      }).then(
        () => stream.end(),
        (error) => [reject(error), stream.destroy(error)],
      );
    });
}

export const httpTransport = (launch: Launch) =>
  new StreamableHTTPClientTransport(new URL(launch.settings.url ?? ""), { fetch: fetchFor(launch) });
