import { differences } from "../../api/roster.ts";
import { editRegistry, readRegistry } from "../../client/registry.ts";
import { readJson } from "../../node/files.ts";
import { formatJson } from "../../protocol/canonical.ts";
import { messageOf } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { assertNewPatternsSound, parseRegistry } from "../../protocol/registry.ts";
import { finishAnswer, finishRefused } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { confirmed, hasTerminal } from "../confirm.ts";
import { addBrokerOptions, type BrokerOptions, connect } from "../connect.ts";
import { finish, paint, say } from "../output.ts";

async function apply(
  file: string,
  options: BrokerOptions & { yes?: boolean; dryRun?: boolean },
): Promise<void> {
  const client = connect(options, "human");
  const next = readJson(file, "the registry");
  const present = await readRegistry(client);
  try {
    parseRegistry(next);
    assertNewPatternsSound(next, present.document);
  } catch (error) {
    return finishRefused(options, refusal([reason("registry_malformed", messageOf(error))]));
  }
  const changes = differences(present.document, next);
  if (changes.length === 0)
    return finish(options, { decision: "UNCHANGED", changes }, () => "That is the registry in force.");
  if (!options.json)
    say(changes.map((line) => paint(line.startsWith("+") ? "green" : "red", printable(line))).join("\n"));
  if (options.dryRun || (hasTerminal() && !(await confirmed("Apply these changes?", options)))) {
    return finish(options, { decision: "UNCHANGED", changes }, () => "Nothing was applied.");
  }
  const answer = Object.assign(await editRegistry(client, present, next), { changes });
  finishAnswer(
    options,
    answer,
    () => `Applied as version ${present.version + 1}, with effect from the very next commit.`,
  );
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "export or replace the registry: who is who, and the policy",
  examples: ["waybill registry export > registry.json", "waybill registry apply registry.json"],
  define(command) {
    addBrokerOptions(command.command("export").description("print the registry in force")).action(
      async (options: BrokerOptions) =>
        say(formatJson((await readRegistry(connect(options, "human"))).document)),
    );
    const applying = command
      .command("apply <file>")
      .description("validate a registry, show the difference, sign it and put it in force");
    addBrokerOptions(
      applying.option("--dry-run", "only show the difference").option("--yes", "do not ask"),
    ).action(apply);
  },
};
