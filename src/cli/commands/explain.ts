import { ACTOR_NAMES } from "../../api/next-steps.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { baseCode, explain, REASONS } from "../../protocol/reasons.ts";
import type { CommandSpec } from "../command.ts";
import { finish, type OutputOptions, paint, table } from "../output.ts";

function explainOne(code: string, options: OutputOptions): void {
  const entry = explain(code);
  if (!entry)
    throw new WaybillError(
      "unknown_code",
      `${code} is not a reason code; to list them, run: waybill explain`,
    );
  const who = ACTOR_NAMES[entry.actor];
  finish(options, { code: baseCode(code), ...entry }, () =>
    [
      `${paint("bold", baseCode(code))} (${entry.state})`,
      entry.meaning,
      `Next${who === undefined ? "" : ` (${who})`}: ${entry.hint}`,
    ].join("\n"),
  );
}

function listAll(options: OutputOptions): void {
  const codes = Object.keys(REASONS).flatMap((code) => {
    const entry = explain(code);
    return entry ? [{ code, ...entry }] : [];
  });
  finish(options, { codes }, () => table(codes.map(({ code, state, meaning }) => [code, state, meaning])));
}

export const spec: CommandSpec = {
  group: "offline",
  summary: "say what a reason code means and who acts next",
  examples: ["waybill explain non_fast_forward"],
  define(command) {
    command
      .argument("[code]", "a reason code; with none, list them all")
      .action((code: string | undefined, options: OutputOptions) =>
        code === undefined ? listAll(options) : explainOne(code, options),
      );
  },
};
