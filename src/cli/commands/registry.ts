import { differences, withBranchesAllowed } from "../../api/registry-edits.ts";
import { withStartingPaths } from "../../broker/home/starting-policy.ts";
import { editRegistry, readRegistry } from "../../client/registry.ts";
import { readJson } from "../../node/files.ts";
import { formatJson } from "../../protocol/canonical.ts";
import { messageOf } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { assertNewPatternsSound, parseRegistry } from "../../protocol/registry.ts";
import type { JsonObject } from "../../protocol/values.ts";
import { finishAnswer, finishRefused } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { confirmed, hasTerminal } from "../confirm.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { finish, paint, say } from "../output.ts";
import { noteApplied, staleFault, stamped, withoutStamp } from "../registry-file.ts";

type ChangeFlags = ConnectionOptions & { yes?: boolean; dryRun?: boolean };

function showChanges(changes: string[], { json }: ChangeFlags): void {
  if (!json)
    say(changes.map((line) => paint(line.startsWith("+") ? "green" : "red", printable(line))).join("\n"));
}

const isDeclined = async (options: ChangeFlags) =>
  options.dryRun || (hasTerminal() && !(await confirmed("Apply these changes?", options)));

const appliedAfter = (version: number) =>
  `Applied as version ${version + 1}, with effect from the very next commit.`;

async function apply(file: string, options: ChangeFlags): Promise<void> {
  const client = connect(options, "human");
  const written = readJson(file, "the registry") as JsonObject;
  const present = await readRegistry(client);
  try {
    parseRegistry(written);
    assertNewPatternsSound(written, present.document);
  } catch (error) {
    return finishRefused(options, refusal([reason("registry_malformed", messageOf(error))]));
  }
  const next = withoutStamp(written);
  const changes = differences(withoutStamp(present.document), next);
  if (changes.length === 0) {
    noteApplied(file, written);
    return finish(options, { decision: "UNCHANGED", changes }, () => "That is the registry in force.");
  }
  showChanges(changes, options);
  const stale = staleFault(file, written, present);
  if (stale) return finishRefused(options, Object.assign(refusal([stale]), { changes }));
  if (await isDeclined(options)) {
    return finish(options, { decision: "UNCHANGED", changes }, () => "Nothing was applied.");
  }
  const answer = Object.assign(await editRegistry(client, present, next), { changes });
  if (answer.decision !== "REJECT") noteApplied(file, written);
  finishAnswer(options, answer, () => appliedAfter(present.version));
}

async function useDefaults(options: ChangeFlags): Promise<void> {
  const client = connect(options, "human");
  const present = await readRegistry(client);
  const next = withStartingPaths(present.document);
  // Against empty lists, so that each pattern gets a line of its own.
  const policy = { forbidden_paths: [], review_paths: [], ...(present.document.policy as JsonObject) };
  const changes = differences({ ...present.document, policy }, next);
  const unchanged = (words: string) => finish(options, { decision: "UNCHANGED", changes }, () => words);
  if (changes.length === 0) return unchanged("The policy has a new home's rules for paths already.");
  showChanges(changes, options);
  if (await isDeclined(options)) return unchanged("Nothing was applied.");
  const answer = Object.assign(await editRegistry(client, present, next), { changes });
  finishAnswer(options, answer, () => appliedAfter(present.version));
}

async function allowBranches(
  pattern: string,
  options: ConnectionOptions & { agent?: string },
): Promise<void> {
  const client = connect(options, "human");
  const present = await readRegistry(client);
  const next = withBranchesAllowed(present.document, pattern, options.agent);
  const changes = differences(present.document, next);
  const answer =
    changes.length > 0 ? await editRegistry(client, present, next) : { decision: "UNCHANGED" as const };
  finishAnswer(options, Object.assign(answer, { changes }), () =>
    changes.length > 0
      ? [...changes.map(printable), "Applied, with effect from the very next push."].join("\n")
      : "Everybody's policy allows that already. For an agent's own policy, add --agent NAME.",
  );
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "export or replace the registry: who is who, and the policy",
  examples: ["waybill registry export > registry.json", "waybill registry apply registry.json"],
  define(command) {
    addBrokerOptions(
      command.command("export").description("print the registry in force, with its version"),
    ).action(async (options: ConnectionOptions) =>
      say(formatJson(stamped(await readRegistry(connect(options, "human"))))),
    );
    const allowing = command
      .command("allow-branches <glob>")
      .description("add a pattern to the policy's allowed_branches")
      .option("--agent <name>", "also add it to this agent's own policy, if that limits branches too");
    addBrokerOptions(allowing).action(allowBranches);
    const applying = command
      .command("apply <file>")
      .description("validate a registry, show the difference, sign it and put it in force");
    const defaulting = command
      .command("use-defaults")
      .description(
        "have changes to CI, code-owner and agents' instruction files reviewed instead of forbidden, as a new home does",
      );
    for (const each of [applying, defaulting])
      addBrokerOptions(
        each.option("--dry-run", "only show the difference").option("--yes", "go ahead without asking"),
      );
    applying.action(apply);
    defaulting.action(useDefaults);
  },
};
