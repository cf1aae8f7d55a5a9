import { hash } from "node:crypto";
import { basename } from "node:path";

export interface Secret {
  /** Counts from 1 within the text that was scanned. */
  line: number;
  rule: string;
  /** Tells one value from another without keeping it. */
  digest: string;
}

type Scanner = (text: string, path: string) => Promise<Secret[]>;

let loading: Promise<Scanner> | undefined;

async function loadScanner(): Promise<Scanner> {
  const [{ lintSource }, { rules: all }, { secretLintProfiler }] = await Promise.all([
    import("@secretlint/core"),
    import("@secretlint/secretlint-rule-preset-recommend"),
    import("@secretlint/profiler"),
  ]);
  // It would otherwise keep every timing mark for ever, and search them all at each new one.
  secretLintProfiler.mark = () => {};
  // The preset's one filter obeys a comment in the file, which is the agent's to write.
  const rules = all
    .filter(({ meta }) => !meta.id.includes("-rule-filter-"))
    .map((rule) => ({ id: rule.meta.id, rule }));
  return async (content, path) => {
    // With any other extension than this, a rule may open the file of that name on the broker's own disk.
    const source = {
      content,
      filePath: basename(path),
      ext: path.endsWith(".json") ? ".json" : "",
      contentType: "text" as const,
    };
    const { messages } = await lintSource({
      source,
      options: { config: { rules }, maskSecrets: true, noPhysicFilePath: true },
    });
    return messages.map(({ ruleId, loc, range }) => ({
      line: loc.start.line,
      rule: ruleId.replace("@secretlint/secretlint-rule-", ""),
      digest: hash("sha256", content.slice(...range)),
    }));
  };
}

/** What looks like a credential in a text. `path` only chooses the rules for files such as `.npmrc`. */
export async function findSecrets(text: string, path: string): Promise<Secret[]> {
  loading ??= loadScanner();
  return (await loading)(text, path);
}
