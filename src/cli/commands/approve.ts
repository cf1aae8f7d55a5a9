import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import type { Review } from "../../api/review.ts";
import { describeEffectAnswer } from "../../api/wording.ts";
import { approveReview } from "../../client/approve.ts";
import type { Client } from "../../client/client.ts";
import { readJson } from "../../node/files.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { isObject, isText } from "../../protocol/values.ts";
import { exitCodeOf, finishAnswer, finishRefused, pasteable } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { answered, hasTerminal } from "../confirm.ts";
import { addBrokerOptions, type BrokerOptions, connect } from "../connect.ts";
import { finish, say } from "../output.ts";
import { describeReview } from "../review-text.ts";

interface Options extends BrokerOptions {
  commit?: string;
  completion?: string;
  file?: string;
}

function finishApproval(options: Options, key: string, answer: OutputOf<"approve">): void {
  const describe = () => {
    if ("effect" in answer || "reasons" in answer) return describeEffectAnswer(answer, key);
    return answer.status === "verified"
      ? `${printable(key)} is verified.`
      : `The approval of ${printable(key)} is recorded.`;
  };
  finish(options, answer, describe, exitCodeOf(answer));
}

/** The option that says, with no terminal, exactly what is approved. */
function pinOf({ proposals, outcome }: Review): {
  option: "commit" | "completion";
  value: string | undefined;
} {
  const commit = proposals.find(({ approval }) => approval.params.commit)?.approval.params.commit;
  return outcome
    ? { option: "completion", value: outcome.approval.params.completion }
    : { option: "commit", value: commit };
}

async function approveAll(client: Client, review: Review, options: Options): Promise<void> {
  for (const answer of await approveReview(client, review)) finishApproval(options, review.key, answer);
}

async function decideAtTerminal(client: Client, review: Review, options: Options): Promise<void> {
  const { select, text } = await import("@clack/prompts");
  const { key } = review;
  const choices = [
    { value: "skip", label: "Leave it waiting" },
    { value: "approve", label: "Approve" },
    { value: "deny", label: "Send it back" },
  ];
  const choice = answered(
    await select({ message: printable(`What about ${key}?`), options: choices, output: process.stderr }),
  );
  if (choice === "approve") await approveAll(client, review, options);
  if (choice !== "deny") return;
  const validate = (typed: string | undefined) =>
    typed ? undefined : "The agent needs to know what to change.";
  const why = answered(await text({ message: "Why?", validate, output: process.stderr }));
  const commit = review.proposals[0]?.approval.params.commit;
  finishAnswer(
    options,
    await client.call("deny", { key, text: why, commit }),
    () => `Sent ${printable(key)} back.`,
  );
}

/** A repeat of a command that worked gets its result again. */
async function landedBefore(client: Client, key: string, commit: string | undefined): Promise<boolean> {
  const effects = commit === undefined ? [] : ((await client.call("show", { key })).brief?.effects ?? []);
  return effects.some(({ state, pins }) => state === "executed" && pins?.commit === commit);
}

async function approveOne(client: Client, key: string, options: Options): Promise<void> {
  const review = await client.call("review", { key });
  if (review.decision === "REJECT") {
    const isRepeat =
      review.reasons[0]?.code === "nothing_to_review" && (await landedBefore(client, key, options.commit));
    return isRepeat
      ? finish(options, { decision: "UNCHANGED", key }, () => `${options.commit} has landed already.`)
      : finishRefused(options, review);
  }
  if (!options.json) say(`${describeReview(review)}\n`);
  const { option, value } = pinOf(review);
  if ((options.commit ?? options.completion) !== undefined) {
    if (options[option] === value) return approveAll(client, review, options);
    return finishRefused(options, {
      ...refusal([reason("proposal_changed", `what waits now is ${option} ${value}`)]),
      key,
    });
  }
  if (hasTerminal()) return decideAtTerminal(client, review, options);
  const command = `waybill approve --${option} ${value} ${pasteable(key)}`;
  throw new WaybillError(
    "confirmation_required",
    `there is no terminal to ask on; to approve exactly this, run: ${command}`,
  );
}

async function walkQueue(client: Client, options: Options): Promise<void> {
  const { operations } = await client.call("queue", { limit: 1000 });
  if (operations.length === 0) return finish(options, { operations }, () => "Nothing is waiting for review.");
  if (!hasTerminal() || options.json) {
    const keys = operations.map(({ operation_id }) => operation_id).join(", ");
    throw new WaybillError(
      "confirmation_required",
      `with no terminal, name a key and --commit SHA; waiting are: ${keys}`,
    );
  }
  for (const { operation_id } of operations) await approveOne(client, operation_id, {});
}

async function handIn(
  client: Client,
  named: string | undefined,
  file: string,
  options: Options,
): Promise<void> {
  const approval = readJson(file, "the approval");
  const key = named ?? (isObject(approval) ? approval.idempotency_key : undefined);
  if (!isText(key))
    throw new WaybillError("bad_option", `${file} is no detached approval: it names no idempotency_key`);
  finishApproval(
    options,
    key,
    await client.call("approve", { key, approval: approval as InputOf<"approve">["approval"] }),
  );
}

function approve(key: string | undefined, options: Options): Promise<void> {
  // Two commits that share a short prefix are cheap to make, so only the whole id names one.
  if (options.commit !== undefined && !/^[0-9a-f]{40}$/.test(options.commit)) {
    throw new WaybillError("bad_option", "--commit takes the commit's whole id: 40 hexadecimal digits");
  }
  const client = connect(options, "human", "agent");
  if (options.file !== undefined) return handIn(client, key, options.file, options);
  return key === undefined ? walkQueue(client, options) : approveOne(client, key, options);
}

export const spec: CommandSpec = {
  group: "person",
  summary: "read the broker's own diff and sign for it; the broker then pushes",
  examples: ["waybill approve", "waybill approve version-flag", "waybill approve version-flag --commit SHA"],
  define(command) {
    command
      .argument("[key]", "with none, go through all that waits")
      .option("--commit <sha>", "approve without asking, if this is the commit that is staged")
      .option(
        "--completion <receipt>",
        "confirm without asking, if this is the report of completion that waits",
      )
      .option("--file <file>", "hand in a detached approval that was signed elsewhere");
    addBrokerOptions(command).action(approve);
  },
};
