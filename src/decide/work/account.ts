// What an agent says of its own work. It is kept for people to read, and no rule looks at it.
import type { AttemptUsage, Usage } from "../../api/views.ts";
import { requestRule } from "../core/draft.ts";
import { about, journal, unchangedAnswer } from "../core/journal.ts";
import type { Operation } from "../core/operation.ts";
import { type HolderRequest, workerFault } from "../core/rights.ts";

export interface AccountRequest extends HolderRequest {
  run: string;
  /** The chain gets only the digest. */
  words: { text: string; sha256: string } | undefined;
  commit: string | undefined;
  usage: Usage | undefined;
}

const sum = (a: number | undefined, b: number | undefined) =>
  a === undefined ? b : Math.min(a + (b ?? 0), Number.MAX_SAFE_INTEGER);

function added(totals: readonly AttemptUsage[], attempt: number, usage: Usage): AttemptUsage[] {
  const before = totals.find((total) => total.attempt === attempt);
  const total = {
    attempt,
    runs: (before?.runs ?? 0) + 1,
    input_tokens: sum(before?.input_tokens, usage.input_tokens),
    output_tokens: sum(before?.output_tokens, usage.output_tokens),
    usd: sum(before?.usd, usage.usd),
  };
  return [...totals.filter((other) => other !== before), total];
}

export const account = requestRule((draft, request: AccountRequest) => {
  const { key, caller, run, words, commit, usage } = request;
  return about(draft, { kind: "account", key, caller }, (operation, deny) => {
    const fault = workerFault(draft, operation, request);
    if (fault) return deny(fault);
    if (operation.lastRun?.id === run) return unchangedAnswer(operation);
    const attempt = operation.history.attempts;
    return journal(
      draft,
      {
        ...operation,
        lastRun: { id: run, attempt, words: words?.text, commit },
        usage: usage ? added(operation.usage ?? [], attempt, usage) : operation.usage,
      },
      {
        kind: "account",
        decision: "recorded",
        actor: caller.name,
        details: { text_sha256: words?.sha256, usage },
      },
    );
  });
});

/** The agent's last words, unless they are of an earlier attempt, or about another commit than is staged. */
export function lastWordsOf({ lastRun, history, stages = [] }: Operation): string | undefined {
  if (lastRun?.attempt !== history.attempts) return undefined;
  const commits = stages.flatMap(({ pins }) => pins.commit ?? []);
  const { commit, words } = lastRun;
  return commit === undefined || commits.length === 0 || commits.includes(commit) ? words : undefined;
}

export const withdrawQuestion = requestRule((draft, request: HolderRequest & { question: number }) => {
  const { key, caller, question } = request;
  return about(draft, { kind: "question", key, caller }, (operation, deny) => {
    const fault = workerFault(draft, operation, request);
    if (fault) return deny(fault);
    if (operation.question?.id !== question) return unchangedAnswer(operation);
    // An answer may be on its way, so the next one must name its question.
    const lastAnswer = { by: caller.name, textSha256: "" };
    return journal(
      draft,
      { ...operation, question: undefined, lastAnswer },
      { kind: "question", decision: "withdrawn", actor: caller.name, details: { question } },
    );
  });
});
