// Runs the rules. Its time depends on the text, so only the inspection thread loads it.
import { hash } from "node:crypto";
import { basename } from "node:path";
import { lintSource } from "@secretlint/core";
import { secretLintProfiler } from "@secretlint/profiler";
import { rules as recommended } from "@secretlint/secretlint-rule-preset-recommend";
import { isDoubtful, isPlaceholder } from "./placeholders.ts";
import { RULES } from "./rules.ts";
import type { TextWindow } from "./windows.ts";

export interface Secret {
  /** Counts from 1 within the window. */
  line: number;
  rule: string;
  /** Tells one value from another without keeping it. */
  digest: string;
  /** It may well be made up. */
  isDoubtful: boolean;
}

export interface Scanned {
  secrets: Secret[];
  /** How many lines end before the next window starts. */
  lines: number;
}

interface Match {
  rule: string;
  start: number;
  value: string;
}

// It would otherwise keep every timing mark for ever, and search them all at each new one.
secretLintProfiler.mark = () => {};

// The filter obeys a comment in the file, which is the agent's to write. The rule for Google opens files on the
// broker's own disk, and the keys that it finds in JSON are found as private keys.
const SECRETLINT_RULES = recommended.filter(({ meta }) => !/-rule-(filter-|gcp)/.test(meta.id));

/** Takes each report as it is made. secretlint would compare every report with every other, which takes minutes. */
async function secretlintMatches(content: string, path: string): Promise<Match[]> {
  const matches: Match[] = [];
  const rules = SECRETLINT_RULES.map((rule) => {
    const name = rule.meta.id.replace("@secretlint/secretlint-rule-", "");
    const report = ({ range: [start, end] }: { range: readonly [number, number] }) =>
      void matches.push({ rule: name, start, value: content.slice(start, end) });
    const create: typeof rule.create = (context, options) => rule.create({ ...context, report }, options);
    return { id: rule.meta.id, rule: { ...rule, create } };
  });
  await lintSource({
    source: { content, filePath: basename(path), ext: "", contentType: "text" },
    options: { config: { rules }, noPhysicFilePath: true },
  });
  return matches;
}

function ownMatches(content: string): Match[] {
  return RULES.flatMap(({ name, pattern }) =>
    Array.from(content.matchAll(pattern), ({ 0: whole, 1: value = whole, index }) => ({
      rule: name,
      start: index,
      value,
    })),
  );
}

export async function findSecrets({ path, encoding, bytes, overlap }: TextWindow): Promise<Scanned> {
  // Without its zero bytes, UTF-16 that has no byte order mark reads as ASCII, and so does UTF-32.
  const decode = (part: Uint8Array) => new TextDecoder(encoding).decode(part).replace(/[\0\ufeff]/g, "");
  const own = decode(bytes.subarray(0, bytes.length - overlap));
  const content = own + decode(bytes.subarray(bytes.length - overlap));
  const matches = [...(await secretlintMatches(content, path)), ...ownMatches(content)]
    .filter(({ start, value }) => start < own.length && !isPlaceholder(value))
    .sort((a, b) => a.start - b.start);

  let line = 1;
  let lineEnd = own.indexOf("\n");
  function lineAt(offset: number): number {
    for (; lineEnd !== -1 && lineEnd < offset; lineEnd = own.indexOf("\n", lineEnd + 1)) line++;
    return line;
  }
  const secrets = matches.map(({ rule, start, value }) => ({
    line: lineAt(start),
    rule,
    digest: hash("sha256", value, "base64"),
    isDoubtful: isDoubtful(value, path),
  }));
  return { secrets, lines: lineAt(own.length) - 1 };
}
