import { writeSync } from "node:fs";
import { stripVTControlCharacters, styleText } from "node:util";
import { formatJson } from "../protocol/canonical.ts";
import { messageOf, OutcomeUnknown, WaybillError } from "../protocol/errors.ts";
import { printable, printableJson } from "../protocol/printable.ts";
import { EXIT, type ExitCode } from "./command.ts";

export interface OutputOptions {
  json?: boolean;
}

/** Colours only a terminal, and respects NO_COLOR. */
export function paint(format: Parameters<typeof styleText>[0], text: string): string {
  // One at a time, since Node 20 applies a list of formats whatever the stream.
  return [format].flat().reduce((styled, each) => styleText(each, styled, { stream: process.stdout }), text);
}

let isStreaming = false;

/** Standard output as a stream. Making it costs a few milliseconds, so a command that prints once does without. */
export function output(): NodeJS.WriteStream {
  if (!isStreaming) process.stdout.on("error", stopWriting);
  isStreaming = true;
  return process.stdout;
}

/** A broken pipe is a reader such as `head`, which has seen enough. */
function stopWriting({ code, message }: NodeJS.ErrnoException): never {
  if (code !== "EPIPE") process.stderr.write(`waybill: cannot write the output: ${message}\n`);
  return process.exit(code === "EPIPE" ? undefined : EXIT.couldNotRun);
}

/**
 * All JSON is printed through here, so none reaches a terminal with the controls that JSON leaves raw.
 * It waits for a slow reader if it can, where the stream would keep all that is unread in memory.
 */
export function say(text: string): void {
  const bytes = Buffer.from(`${printableJson(text)}\n`);
  let written = 0;
  try {
    if (!isStreaming) written = writeSync(1, bytes);
  } catch {
    // The stream waits for a pipe that is full, and reports any other fault.
  }
  if (written < bytes.length) output().write(bytes.subarray(written));
}

/** Ends a command: `result` under `--json`, else the text, in which other people's words must be `printable`. */
export function finish(
  options: OutputOptions,
  result: unknown,
  text: () => string,
  exitCode: ExitCode = EXIT.done,
): void {
  say(options.json ? formatJson(result) : text());
  process.exitCode = exitCode;
}

export function reportFailure(error: unknown): void {
  const failure = { code: error instanceof WaybillError ? error.code : "error", message: messageOf(error) };
  const result = error instanceof OutcomeUnknown ? "unknown" : undefined;
  if (process.argv.includes("--json")) say(JSON.stringify({ result, error: failure }, null, 2));
  process.stderr.write(`waybill: ${printable(failure.message)}\n`);
  process.exitCode = EXIT[result ?? "couldNotRun"];
}

/** Rows as aligned columns. The cells must be `printable` already. */
export function table(rows: readonly (readonly string[])[]): string {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, column) => {
      widths[column] = Math.max(widths[column] ?? 0, visibleLength(cell));
    });
  }
  const padded = (cell: string, column: number) =>
    cell + " ".repeat((widths[column] ?? 0) - visibleLength(cell));
  return rows.map((row) => row.map(padded).join("  ").trimEnd()).join("\n");
}

const visibleLength = (cell: string) => stripVTControlCharacters(cell).length;
