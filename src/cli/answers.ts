import { foldedEffects } from "../api/brief.ts";
import type { Situation } from "../api/next-steps.ts";
import { type Decided, resultOf } from "../api/result.ts";
import type { Answer, Brief, Recorded, RefusalAnswer } from "../api/views.ts";
import { describeRefusal, describeSideEffects, keyArgument, quoted, shortCommit } from "../api/wording.ts";
import { printable } from "../protocol/printable.ts";
import { EXIT } from "./command.ts";
import { finish, type OutputOptions, paint, table } from "./output.ts";

/** A key as it can be pasted into a command. */
export const pasteable = (key: string) => printable(keyArgument(key));

/** Ends a command with the exit code of its answer's result. */
export function finishDecided(options: OutputOptions, answer: Decided, text: () => string): void {
  const result = resultOf(answer);
  finish(options, { ...answer, result }, text, EXIT[result]);
}

export function finishRefused(options: OutputOptions, answer: RefusalAnswer, situation?: Situation): void {
  finishDecided(options, answer, () =>
    describeRefusal(answer, situation).replace(/^.*/, (headline) => paint("red", headline)),
  );
}

export function finishAnswer(
  options: OutputOptions,
  answer: Answer,
  done: (recorded: Recorded) => string,
  situation?: Situation,
): void {
  if (answer.decision === "REJECT") finishRefused(options, answer, situation);
  else finishDecided(options, answer, () => [done(answer), ...describeSideEffects(answer)].join("\n"));
}

export function describeBrief({
  purpose,
  effects,
  owned_paths,
  depends_on,
  expected_artifact,
  expires_at,
}: Brief): string {
  const plan = foldedEffects(effects).map(({ action, params, state, optional, pins }) => {
    const target = [params.endpoint, params.remote, params.branch, params.tags ?? params.tag]
      .filter(Boolean)
      .join(":");
    const progress = [state, shortCommit(pins), optional && state === "open" && "optional"]
      .filter(Boolean)
      .join(", ");
    return [action, `${target}${params.base ? ` from ${params.base}` : ""} (${progress})`];
  });
  const rows = [
    ...plan,
    ["paths", owned_paths.join(" ")],
    ["after", depends_on.join(" ")],
    ["outcome", expected_artifact === "effects" ? "" : expected_artifact],
    ["expires", expires_at],
  ];
  const terms = table(rows.filter(([, value]) => value).map((cells) => cells.map(printable)));
  return `${quoted(purpose)}\n${terms.replace(/^/gm, "  ")}`;
}
