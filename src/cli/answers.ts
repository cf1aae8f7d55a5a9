import { quoted } from "../api/notices.ts";
import type { Answer, Brief, EffectAnswer, Recorded, RefusalAnswer } from "../api/views.ts";
import { describeReasons, keyArgument } from "../api/wording.ts";
import { printable } from "../protocol/printable.ts";
import { EXIT, type ExitCode } from "./command.ts";
import { finish, type OutputOptions, paint, table } from "./output.ts";

/** A key as it can be pasted into a command. */
export const pasteable = (key: string) => printable(keyArgument(key));

export function finishRefused(options: OutputOptions, answer: RefusalAnswer): void {
  finish(
    options,
    answer,
    () => `${paint("red", "Refused:")}\n${describeReasons(answer.reasons, answer.key)}`,
    EXIT.refused,
  );
}

export function finishAnswer(
  options: OutputOptions,
  answer: Answer,
  done: (recorded: Recorded) => string,
): void {
  if (answer.decision === "REJECT") finishRefused(options, answer);
  else finish(options, answer, () => done(answer));
}

export function exitCodeOf({ decision }: EffectAnswer | Answer): ExitCode {
  if (decision === "REJECT") return EXIT.refused;
  return decision === "STAGED" ? EXIT.staged : EXIT.done;
}

export function describeBrief({
  purpose,
  effects,
  owned_paths,
  depends_on,
  expected_artifact,
  expires_at,
}: Brief): string {
  const plan = effects.map(({ action, params, state, optional, pins }) => {
    const target = [params.endpoint, params.remote, params.branch].filter(Boolean).join(":");
    const progress = [state, pins?.commit?.slice(0, 12), optional && state === "open" && "optional"]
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
