import { messageOf } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import { refuseEffect } from "../request.ts";
import { describeEnding, type Launch, redactorFor } from "./launch.ts";
import { LONGEST_ANSWER_BYTES, Tail, type ToolResult, textPart } from "./output.ts";
import { timeoutOf } from "./settings.ts";

/** Runs a named command to its end. It throws a refusal only if the program was never started. */
export async function runCommand(launch: Launch, words: readonly string[]): Promise<ToolResult> {
  const notStarted = (cause: string) => refuseEffect("tool_unavailable", `it was not started: ${cause}`);
  const tool = await launch.start(words).catch((error) => Promise.reject(notStarted(messageOf(error))));
  tool.stdin.end();
  const tails = [tool.stdout, tool.stderr].map((stream) => new Tail(stream, LONGEST_ANSWER_BYTES / 4));
  const timeoutMs = timeoutOf(launch.settings);
  let overdue: string | undefined;
  const timer = setTimeout(() => {
    overdue = `it was stopped after ${timeoutMs / SECOND} s, its time limit`;
    tool.kill();
  }, timeoutMs);
  const ending = await tool.ended;
  clearTimeout(timer);
  await Promise.all(tails.map(({ done }) => done));
  if ("failure" in ending && !ending.mayHaveRun) throw notStarted(ending.failure);

  const redact = redactorFor(launch.settings, launch.secrets);
  const [printed, complaints] = tails.map((tail) => tail.text(redact));
  const hasFailed = "failure" in ending || ending.exitCode !== 0;
  const parts = [printed, complaints, hasFailed && redact(overdue ?? describeEnding(ending))];
  return { content: parts.flatMap((text) => (text ? textPart(text) : [])), isError: hasFailed || undefined };
}
