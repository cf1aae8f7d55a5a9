import type { Readable } from "node:stream";
import { stripVTControlCharacters } from "node:util";
import { LONGEST_WORDS } from "../../api/accounts.ts";
import { type Usage, usageSchema } from "../../api/views.ts";
import { isObject, type JsonObject } from "../../protocol/values.ts";
import { AGENT_PROGRAMS, type AgentName, addUsage } from "./agents.ts";

const LONGEST_EVENT = 4 * 2 ** 20;
const LONGEST_LOGGED = 2000;
/** Of a command whose output has no structure. */
const LONGEST_TAIL = 2000;

/** Calls `onLine` for each line. Of one that is too long for an event, it gets the end. */
export function onLines(stream: Readable, onLine: (line: string) => void): void {
  let open = "";
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    const lines = chunk.split("\n");
    lines[0] = open + lines[0];
    open = lines.pop() ?? "";
    if (open.length > LONGEST_EVENT) open = open.slice(-LONGEST_WORDS);
    lines.forEach(onLine);
  });
  stream.on("close", () => open !== "" && onLine(open));
}

function eventIn(line: string): JsonObject | undefined {
  try {
    const event = line.startsWith("{") && JSON.parse(line);
    return isObject(event) && "type" in event ? event : undefined;
  } catch {
    return undefined;
  }
}

/** The end of a text, which is where an agent sums up and a program says why it failed. */
const endOf = (text: string, length: number) =>
  (text.length > length ? `…${text.slice(1 - length)}` : text).toWellFormed();

/** Reads one run's output as it comes, and keeps only what the person is to get. */
export class Transcript {
  /** A known agent's model has answered. */
  hasWorked = false;
  hasFailed = false;
  readonly #agent: AgentName | undefined;
  readonly #secrets: readonly string[];
  readonly #log: (line: string) => void;
  #said = "";
  #error = "";
  #hasEvents = false;
  readonly #denied = new Set<string>();
  #usage: Usage = {};
  readonly #tails = { stdout: "", stderr: "" };

  constructor(agent: AgentName | undefined, secrets: readonly string[], log: (line: string) => void) {
    this.#agent = agent;
    this.#secrets = secrets;
    this.#log = log;
  }

  #clean(text: string): string {
    const plain = stripVTControlCharacters(text.slice(-4 * LONGEST_WORDS)).replaceAll("\r\n", "\n");
    return this.#secrets.reduce((rest, secret) => rest.replaceAll(secret, "[secret]"), plain).trimEnd();
  }

  #show(text: string): void {
    for (const line of text.split("\n")) this.#log(endOf(line, LONGEST_LOGGED));
  }

  read(stream: "stdout" | "stderr", line: string): void {
    const event = this.#agent && stream === "stdout" ? eventIn(line) : undefined;
    if (!this.#agent || !event) {
      const text = this.#clean(line);
      this.#tails[stream] = endOf(`${this.#tails[stream]}\n${text}`, LONGEST_TAIL);
      this.#show(text);
      return;
    }
    this.#hasEvents = true;
    const {
      said,
      did,
      error,
      denied = [],
      hasFailed = false,
      total,
      spent,
    } = AGENT_PROGRAMS[this.#agent].hear(event);
    const fresh = (text: string | undefined, last: string) => {
      const clean = text === undefined ? last : this.#clean(text);
      if (clean !== last) this.#show(clean);
      return clean;
    };
    this.#said = fresh(said, this.#said);
    this.#error = fresh(error, this.#error);
    if (did) this.#show(`> ${this.#clean(did).split("\n", 1)[0]?.slice(0, 200)}`);
    this.hasWorked ||= Boolean(said || did);
    this.hasFailed ||= hasFailed;
    for (const tool of denied) this.#denied.add(tool);
    if (total || spent) this.#usage = total ?? addUsage(this.#usage, spent);
  }

  /** A known agent whose model never answered. One that was told to write plain text is known by that text. */
  get wasSilent(): boolean {
    return this.#agent !== undefined && !this.hasWorked && (this.#hasEvents || this.words === undefined);
  }

  get deniedTools(): string | undefined {
    return this.#clean([...this.#denied].join(", ")).slice(0, 200) || undefined;
  }

  /** A plain command's are the end of its standard output, or else of its standard error. */
  get words(): string | undefined {
    const { stdout, stderr } = this.#tails;
    const words = this.#said.trim() || stdout.trim() || (this.#agent ? "" : stderr.trim());
    return words ? endOf(words, LONGEST_WORDS) : undefined;
  }

  /** Why it failed, as far as it says. */
  get error(): string {
    const { stdout, stderr } = this.#tails;
    return endOf(this.#error.trim() || stderr.trim() || stdout.trim(), LONGEST_TAIL);
  }

  /** Nothing but zeros is no report. */
  get usage(): Usage | undefined {
    const { data } = usageSchema.safeParse(this.#usage);
    return data && Object.values(data).some(Boolean) ? data : undefined;
  }
}
