import { basename, isAbsolute, relative } from "node:path";
import { InvalidArgumentError } from "commander";
import type { Attachment, Target } from "../client/compose.ts";
import { readBytes } from "../node/files.ts";
import { parseDuration, SECOND } from "../protocol/time.ts";

/** For an option that repeats. */
export const collect = (value: string, earlier: string[] = []) => [...earlier, value];

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number from ${least} to ${most}.`);
  };
}

export function amountArgument(text: string): number {
  if (/^\d{1,15}(\.\d+)?$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Expected a number such as 25 or 0.5.");
}

export function secondsArgument(text: string): number {
  const duration = parseDuration(text);
  if (duration !== undefined) return duration / SECOND;
  throw new InvalidArgumentError("Expected a duration such as 90s, 15m or 2h.");
}

/** A file under the current folder keeps its relative path, by which a verifier looks for it. Others keep their name. */
export function readAttachment(file: string): Attachment {
  const inside = relative(process.cwd(), file);
  const isOutside = inside.startsWith("../") || isAbsolute(inside);
  return { path: isOutside ? basename(file) : inside, content: readBytes(file, "the attachment") };
}

export function targetArgument(text: string): Target {
  const [, remote, branch] = /^([^:]+):(.+)$/.exec(text) ?? [];
  if (remote !== undefined && branch !== undefined) return { remote, branch };
  throw new InvalidArgumentError("Expected REMOTE:BRANCH, such as origin:agent/fix.");
}
