// One connection to an MCP server. Nothing leaves here with a secret in it, not even an error.
import { Client, type Tool, type Transport } from "@modelcontextprotocol/client";
import { causeOf } from "../../node/files.ts";
import type { Params } from "../../protocol/packet.ts";
import { SECOND } from "../../protocol/time.ts";
import type { Redact } from "../redact.ts";
import { type Launch, redactorFor } from "./launch.ts";
import { inOneLine, type ToolResult } from "./output.ts";
import { type Definition, timeoutOf } from "./settings.ts";
import { httpTransport, markIntegers, WalledTransport } from "./transports.ts";

const MOST_PAGES = 20;
/** A plain setting such as `MAILBOX=messages` must not spoil the name of a tool. */
const SHORTEST_IN_LISTING = 16;
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

/** A tool as its server lists it. The hint is the server's own word, and decides nothing. */
export type Listed = Omit<Definition, "is_read"> & { hintsRead: boolean };

export class ToolSession {
  isClosed = false;
  /** When the tools were last listed, unless the server has said since that they changed. */
  listedAt: number | undefined;
  readonly #client: Client;
  readonly #transport: Transport;
  readonly #redact: Redact;
  readonly #redactListing: Redact;
  readonly #timeout: number;

  constructor(launch: Launch) {
    const isHttp = launch.settings.kind === "http";
    this.#redact = redactorFor(launch.settings, launch.secrets);
    this.#redactListing = redactorFor(launch.settings, launch.secrets, SHORTEST_IN_LISTING);
    this.#timeout = timeoutOf(launch.settings);
    this.#transport = isHttp ? httpTransport(launch) : new WalledTransport(launch);
    this.#client = new Client(
      { name: "waybill", version: "1" },
      {
        logger: SILENT,
        listMaxPages: MOST_PAGES,
        // Otherwise the library sends a call again when its server asks for more input.
        inputRequired: { autoFulfill: false },
        // Some programs end at a first message that they do not know.
        versionNegotiation: { mode: isHttp ? "auto" : "legacy" },
      },
    );
    this.#client.onclose = () => {
      this.isClosed = true;
    };
    this.#client.setNotificationHandler("notifications/tools/list_changed", () => {
      this.listedAt = undefined;
    });
  }

  open(timeout: number): Promise<void> {
    return this.#guarded(timeout, () => this.#client.connect(this.#transport, { timeout }));
  }

  async list(timeout: number): Promise<Listed[]> {
    const { tools } = await this.#guarded(timeout, () =>
      this.#client.listTools(undefined, { timeout, cacheMode: "bypass" }),
    );
    return this.#redactListing(tools).map(({ name, description = "", inputSchema, annotations }) => ({
      name,
      description,
      input_schema: inputSchema,
      hintsRead: annotations?.readOnlyHint === true,
    }));
  }

  async call({ name, input_schema }: Definition, values: Params): Promise<ToolResult> {
    const timeout = this.#timeout;
    // Given the definition, the library neither sends the call again nor runs the server's schema on this thread.
    const toolDefinition = { name, inputSchema: input_schema as Tool["inputSchema"] };
    const { content, structuredContent, isError } = await this.#guarded(timeout, () =>
      this.#client.callTool({ name, arguments: markIntegers(values) as Params }, { timeout, toolDefinition }),
    );
    return this.#redact({ content, structuredContent, isError: isError || undefined });
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.#transport.close().catch(() => {});
  }

  async #guarded<T>(timeout: number, ask: () => Promise<T>): Promise<T> {
    const startedAt = performance.now();
    try {
      return await ask();
    } catch (error) {
      const ending = this.#transport instanceof WalledTransport ? this.#transport.cause : undefined;
      const isOverdue = performance.now() - startedAt >= timeout - 5;
      const cause = isOverdue ? `it gave no answer in ${timeout / SECOND} s` : (ending ?? causeOf(error));
      throw new Error(inOneLine(this.#redact(cause).slice(0, 2000), 2000));
    }
  }
}
