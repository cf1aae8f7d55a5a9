import { keyArgument } from "../../api/commands.ts";
import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import { isBlank } from "../../api/line-comments.ts";
import { overallResult, resultOf } from "../../api/result.ts";
import type { Review } from "../../api/review.ts";
import { termsRead, whyNotApprover } from "../../api/review-views.ts";
import { isRoutineOffered, ROUTINE_DAYS, ROUTINE_USES, routineBranchesOf } from "../../api/routine.ts";
import { nameInReview } from "../../api/ticketless-text.ts";
import type { OperationView, Pins, Recorded, RefusalAnswer } from "../../api/views.ts";
import { describeEffectAnswer, howToWithdraw } from "../../api/wording.ts";
import { approveReview } from "../../client/approve.ts";
import type { Client } from "../../client/client.ts";
import { readJson } from "../../node/files.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { isObject, isText } from "../../protocol/values.ts";
import { finishAnswer, finishDecided, finishRefused, pasteable } from "../answers.ts";
import { PINS, pinOf } from "../approval-pin.ts";
import { wholeNumber } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { answered, hasTerminal } from "../confirm.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { finish, say } from "../output.ts";
import { screenOfOutput } from "../patch-text.ts";
import { describeReview } from "../review-text.ts";
import {
  assertMayGoRoutine,
  describeBounds,
  describeRoutine,
  type RoutineOptions,
  routineBoundsFrom,
} from "../routine.ts";

interface ApproveFlags extends ConnectionOptions, RoutineOptions {
  commit?: string;
  completion?: string;
  digest?: string;
  overrideSecrets?: boolean;
  file?: string;
}

function describeApproval(key: string, answer: OutputOf<"approve">): string {
  if ("effect" in answer || "reasons" in answer) return describeEffectAnswer(answer, key);
  return answer.status === "verified"
    ? `${printable(key)} is verified.`
    : `The approval of ${printable(key)} is recorded. What it covers lands when its agent proposes it.\n${howToWithdraw(key)}`;
}

const holdsSecrets = ({ proposals }: Review) => proposals.some(({ findings }) => findings.length > 0);

async function approveAll(client: Client, review: Review, options: ApproveFlags): Promise<void> {
  if (holdsSecrets(review) && !options.overrideSecrets) {
    throw new WaybillError(
      "confirmation_required",
      "it seems to hold a secret; if that is not a secret, add --override-secrets",
    );
  }
  const routine = routineBoundsFrom(options);
  const answers = await approveReview(client, review, { ...options, routine });
  const last = answers.at(-1);
  if (!last) return;
  const whole = {
    ...last,
    result: overallResult(answers.map(resultOf)),
    earlier: answers.length > 1 ? answers.slice(0, -1) : undefined,
  };
  finishDecided(options, whole, () =>
    [
      ...answers.map((answer) => describeApproval(review.key, answer)),
      ...(routine ? describeRoutine(review, answers, routine) : []),
    ].join("\n"),
  );
}

async function decideAtTerminal(client: Client, review: Review, options: ApproveFlags): Promise<void> {
  const { select, text } = await import("@clack/prompts");
  const { key } = review;
  const approving = holdsSecrets(review) ? "Approve: that is no secret" : "Approve";
  const bounds = routineBoundsFrom({ ...options, andRoutine: true });
  const routine = {
    value: "routine",
    label: printable(`${approving}, and let routine pushes to ${routineBranchesOf(review)} land`),
    hint: bounds && describeBounds(bounds),
  };
  const obstacle = whyNotApprover(review, (await client.call("whoami", {})).name);
  if (obstacle) say(printable(obstacle));
  const choices = [
    { value: "skip", label: "Leave it waiting" },
    ...(options.andRoutine || obstacle ? [] : [{ value: "approve", label: approving }]),
    ...(!obstacle && (options.andRoutine || isRoutineOffered(review)) ? [routine] : []),
    { value: "deny", label: "Send it back" },
  ];
  const choice = answered(
    await select({
      message: printable(`What about ${nameInReview(review)}?`),
      options: choices,
      output: process.stderr,
    }),
  );
  if (choice === "approve" || choice === "routine")
    await approveAll(client, review, { ...options, overrideSecrets: true, andRoutine: choice === "routine" });
  if (choice !== "deny") return;
  const validate = (typed: string | undefined) =>
    isBlank(typed ?? "") ? "The agent needs to know what to change." : undefined;
  const why = answered(await text({ message: "Why?", validate, output: process.stderr }));
  finishAnswer(
    options,
    await client.call("deny", { key, text: why, read: termsRead(review) }),
    () => `Sent ${printable(nameInReview(review))} back.`,
  );
}

/** There is nothing to read. A repeat of a command that was taken is told where that approval stands now. */
async function finishUnread(
  client: Client,
  key: string,
  unread: RefusalAnswer,
  options: ApproveFlags,
): Promise<void> {
  const isNamed = ({ pins }: { pins?: Pins | undefined }) =>
    options.commit === undefined || pins?.commit === options.commit;
  const approved = unread.still_kept?.find(
    (each) => isNamed(each) && !each.waiting_for?.startsWith("approval:"),
  );
  if (approved && unread.state === "retryable") {
    const { action, type, pins, waiting_for = "" } = approved;
    const { reasons, receipt = 0 } = unread;
    const kept = {
      decision: "STAGED" as const,
      key,
      effect: { action, type, pins },
      waiting_for,
      reasons,
      receipt,
    };
    return finishDecided(options, kept, () => describeEffectAnswer(kept, key));
  }
  const mayBeRepeat = options.commit !== undefined && unread.reasons[0]?.code === "nothing_to_review";
  const effects = mayBeRepeat ? (await client.call("show", { key })).brief?.effects : undefined;
  if (!effects?.some((each) => each.state === "executed" && isNamed(each)))
    return finishRefused(options, unread);
  const standing = await client.call("wait", { key });
  if (standing.decision === "REJECT") return finishRefused(options, standing);
  if (standing.unseen)
    return finishRefused(options, { ...refusal(standing.unseen), key, result: standing.result });
  finishDecided(
    options,
    { decision: "UNCHANGED", key } as Recorded,
    () =>
      `${options.commit} has landed already.${options.andRoutine ? " This made no grant; see those that there are with: waybill grant list" : ""}`,
  );
}

async function approveOne(client: Client, key: string, options: ApproveFlags): Promise<void> {
  const review = await client.call("review", { key });
  if (review.decision === "REJECT") return finishUnread(client, key, review, options);
  if (!options.json) say(`${describeReview(review, await screenOfOutput())}\n`);
  if (options.andRoutine) assertMayGoRoutine(review);
  const { option, value } = pinOf(review);
  if (PINS.some((name) => options[name] !== undefined)) {
    if (options[option] === value) return approveAll(client, review, options);
    return finishRefused(options, {
      ...refusal([
        reason(
          "proposal_changed",
          options[option] === undefined
            ? `what waits now is approved with --${option} ${value}`
            : `what waits now is ${option} ${value}`,
        ),
      ]),
      key,
    });
  }
  if (hasTerminal()) return decideAtTerminal(client, review, options);
  const { andRoutine, uses, expires } = options;
  const further = [
    andRoutine && "--and-routine",
    uses && `--uses ${uses}`,
    expires && `--expires ${pasteable(expires)}`,
  ];
  const command = [`waybill approve --${option} ${value}`, ...further.filter(Boolean), pasteable(key)].join(
    " ",
  );
  throw new WaybillError(
    "confirmation_required",
    `there is no terminal to ask on; to approve exactly this, run: ${command}`,
  );
}

/** A name for each thing that waits in it. A new version has a new name. */
const waitingIn = ({ operation_id, staged, since }: OperationView) =>
  (staged?.length ? staged.map(({ pins }) => pins) : [since]).map((each) =>
    JSON.stringify([operation_id, each]),
  );

async function walkQueue(client: Client, options: ApproveFlags): Promise<void> {
  const queue = async () => (await client.call("queue", { limit: 1000 })).operations;
  const operations = await queue();
  if (operations.length === 0) return finish(options, { operations }, () => "Nothing is waiting for review.");
  if (!hasTerminal() || options.json) {
    const keys = operations.map(({ operation_id }) => operation_id).join(", ");
    throw new WaybillError(
      "confirmation_required",
      `there is no terminal to ask on. This work waits: ${keys}. To read the first, and get the command that approves it, run: waybill approve ${keyArgument(operations[0]?.operation_id ?? "KEY")}`,
    );
  }
  // The client keeps the key open, so what arrives meanwhile is offered too, and needs no second passphrase.
  const offered = new Set<string>();
  const isNew = (operation: OperationView) => waitingIn(operation).some((each) => !offered.has(each));
  for (let next = operations[0]; next; next = (await queue()).find(isNew)) {
    for (const each of waitingIn(next)) offered.add(each);
    await approveOne(client, next.operation_id, {});
  }
}

async function handIn(
  client: Client,
  named: string | undefined,
  file: string,
  options: ApproveFlags,
): Promise<void> {
  const approval = readJson(file, "the approval");
  const key = named ?? (isObject(approval) ? approval.idempotency_key : undefined);
  if (!isText(key))
    throw new WaybillError("bad_option", `${file} is not an approval file: it names no idempotency_key`);
  const answer = await client.call("approve", { key, approval: approval as InputOf<"approve">["approval"] });
  finishDecided(options, answer, () => describeApproval(key, answer));
}

function approve(key: string | undefined, options: ApproveFlags): Promise<void> {
  // Two commits that share a short prefix are cheap to make, so only the whole id names one.
  if (options.commit !== undefined && !/^[0-9a-f]{40}$/.test(options.commit)) {
    throw new WaybillError("bad_option", "--commit takes the commit's whole id: 40 hexadecimal digits");
  }
  if (routineBoundsFrom(options) && (key === undefined || options.file !== undefined))
    throw new WaybillError(
      "bad_option",
      "--and-routine needs a key, and does not go with --file; the queue offers it for each push",
    );
  const client = connect(options, "human", "agent");
  if (options.file !== undefined) return handIn(client, key, options.file, options);
  return key === undefined ? walkQueue(client, options) : approveOne(client, key, options);
}

export const spec: CommandSpec = {
  group: "person",
  summary: "review what an agent wants to do, and approve it or send it back",
  examples: [
    "waybill approve",
    "waybill approve version-flag",
    "waybill approve version-flag --and-routine",
    "waybill approve version-flag --commit SHA",
  ],
  define(command) {
    command
      .argument(
        "[key]",
        "the work to review; leave it out to go through everything that waits, with one passphrase",
      )
      .option("--commit <sha>", "approve without asking, if this is the commit that is staged")
      .option(
        "--completion <receipt>",
        "confirm that the work is complete without asking, if this receipt is the report that waits",
      )
      .option(
        "--digest <sha256>",
        "approve without asking, if this digest, which waybill review shows, matches everything that is staged",
      )
      .option(
        "--and-routine",
        "also let later pushes to this branch land with no review, if they are routine (the broker flags nothing in them)",
      )
      .option(
        "--uses <n>",
        `with --and-routine: how many pushes may land that way (default: ${ROUTINE_USES})`,
        wholeNumber(1, 1_000_000),
      )
      .option(
        "--expires <when>",
        `with --and-routine: when that ends, as a duration or a time (default: ${ROUTINE_DAYS}d)`,
      )
      .option("--override-secrets", "confirm that what the secret scan found in this commit is not a secret")
      .option(
        "--file <file>",
        "hand in an approval file that was made with waybill sign approval --detached",
      );
    addBrokerOptions(command).action(approve);
  },
};
