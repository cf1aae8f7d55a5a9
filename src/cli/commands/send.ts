import { InvalidArgumentError, Option } from "commander";
import { pushOf } from "../../api/brief.ts";
import { HTTP_REQUEST } from "../../api/effect-types.ts";
import { describeSubmodules, submodulesIn } from "../../api/submodules.ts";
import type { Answer } from "../../api/views.ts";
import { evidencePath } from "../../checker/evidence.ts";
import { readPacket } from "../../checker/read.ts";
import { withToolsPlanned } from "../../client/calls.ts";
import type { Client } from "../../client/client.ts";
import type { Attachment, Target } from "../../client/compose.ts";
import { keyFor } from "../../client/default-key.ts";
import { encodeFiles, sendHandoff } from "../../client/send.ts";
import { readBytes, readText } from "../../node/files.ts";
import { openWorkspace, resolveInside } from "../../node/workspace.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { OnFailure, PlannedAction } from "../../protocol/packet.ts";
import { printable } from "../../protocol/printable.ts";
import { distinct, isObject, isText } from "../../protocol/values.ts";
import { finishAnswer, finishRefused, pasteable } from "../answers.ts";
import { amountArgument, collect, readAttachment, targetArgument, wholeNumber } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, claimTokenFor, connect } from "../connect.ts";
import { addLimitOptions, type LimitOptions, limitsFrom } from "../limit-options.ts";
import { collectPaths } from "../path-option.ts";
import { addPushOptions } from "../push-options.ts";
import { readTags } from "../tag-option.ts";

interface SendFlags extends ConnectionOptions, LimitOptions {
  key?: string;
  push?: Target;
  pushes?: number;
  rewrite: boolean;
  lfs: boolean;
  submodules: boolean;
  tag?: string[];
  paths?: string[];
  pr?: boolean;
  action?: PlannedAction[];
  base?: string;
  input?: string[];
  task?: string;
  attach?: string[];
  after?: string[];
  expect?: string;
  expires?: string;
  usd?: number;
  onFailure?: OnFailure;
  parent?: string;
  approve?: boolean;
  packet?: string;
  workspace?: string;
}

const ON_BY_DEFAULT = ["rewrite", "lfs", "submodules"] as const;
const OPTIONS_OF_A_PACKET = ["packet", "workspace", "parent", "as", "url", "json"];

/** `NAME` is a tool or an endpoint of the operator's, and `TYPE:NAME` an effect of another connector. */
function actionArgument(text: string, earlier: PlannedAction[] = []): PlannedAction[] {
  const [, tool, name, query] = /^(?:(\w+):)?([^?]+)(?:\?(.*))?$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError("Expected NAME, or NAME?param=value&other=value.");
  const fixed = Object.fromEntries(new URLSearchParams(query));
  return [
    ...earlier,
    tool === undefined
      ? { name, tool: HTTP_REQUEST, params: { ...fixed, endpoint: name } }
      : { name, tool, params: fixed },
  ];
}

function readTask(file: string): string {
  const task = readText(file, "the task");
  if (task.trim() !== "") return task;
  throw new WaybillError("bad_option", `the task ${file} is empty; write it, or leave out --task`);
}

async function sendAssignment(
  client: Client,
  to: string,
  purpose: string,
  options: SendFlags,
): Promise<Answer> {
  if (options.workspace !== undefined)
    throw new WaybillError("bad_option", "--workspace goes only with --packet; use --attach FILE");
  const { push, pushes, paths, base, after, expect, expires, onFailure, parent } = options;
  const assignment = {
    ...{ to, purpose, push, pushes, paths, base, after, expect, expires, onFailure },
    inputs: options.input,
    rewrite: options.rewrite,
    lfs: options.lfs,
    submodules: options.submodules,
    tags: readTags(options.tag, options.push?.remote),
    pullRequest: options.pr,
    actions: await withToolsPlanned(client, options.action),
    task: options.task === undefined ? undefined : readTask(options.task),
    attachments: options.attach?.map(readAttachment),
    budget: { usd: options.usd },
    limits: limitsFrom(options),
    parent: parent === undefined ? undefined : { key: parent, claimToken: claimTokenFor(client, parent) },
  };
  const key = options.key ?? (await keyFor(client, assignment));
  return sendHandoff(client, { ...assignment, key }, options);
}

/** The files that a packet names and the workspace has. The broker's checks say what is wrong with any others. */
function filesNamedIn(packet: string, dir: string): Attachment[] {
  const read = readPacket(packet);
  const handoff = "packet" in read ? read.packet.handoff : {};
  const membersOf = (section: unknown, list: string, member: string) =>
    (isObject(section) && Array.isArray(section[list]) ? section[list] : [])
      .map((item) => item?.[member])
      .filter(isText);
  const paths = [
    ...membersOf(handoff.inputs, "artifact_refs", "path"),
    ...membersOf(handoff.acceptance, "evidence", "ref").map(evidencePath),
  ];
  return distinct(paths).flatMap((path) => {
    const real = typeof openWorkspace(dir).find(path) === "string" ? undefined : resolveInside(dir, path);
    return real === undefined ? [] : [{ path, content: readBytes(real, "the attachment") }];
  });
}

function sendPacket(client: Client, file: string, options: SendFlags): Promise<Answer> {
  const extra = Object.keys(options).find(
    (name) =>
      !OPTIONS_OF_A_PACKET.includes(name) && !ON_BY_DEFAULT.some((each) => each === name && options[each]),
  );
  if (extra !== undefined)
    throw new WaybillError(
      "bad_option",
      `a signed packet cannot be changed, so the option ${extra} does not go with --packet`,
    );
  const packet = readText(file, "the packet");
  const files = options.workspace === undefined ? [] : encodeFiles(filesNamedIn(packet, options.workspace));
  return client.call("send", {
    packet,
    files,
    claim_token: options.parent === undefined ? undefined : claimTokenFor(client, options.parent),
  });
}

/** Work may be sent before what it waits for, but a mistyped key would be waited for without end. */
async function warnOfUnsent(client: Client, keys: readonly string[] = []): Promise<void> {
  for (const key of keys) {
    await client.call("show", { key }).catch((error) => {
      if (error instanceof WaybillError && error.code === "operation_unknown")
        process.stderr.write(
          `Warning: this waits for ${printable(key)}, and you have sent no such work yet.\n`,
        );
    });
  }
}

async function send(to: string | undefined, purpose: string | undefined, options: SendFlags): Promise<void> {
  const client =
    options.parent === undefined ? connect(options, "human", "agent") : connect(options, "agent");
  let answer: Answer;
  if (options.packet !== undefined && to === undefined)
    answer = await sendPacket(client, options.packet, options);
  else if (options.packet === undefined && to !== undefined && purpose !== undefined)
    answer = await sendAssignment(client, to, purpose, options);
  else throw new WaybillError("bad_option", "give a receiver and a purpose, or else --packet FILE");

  const situation = { agent: to, ...options.push, isNew: true };
  if (answer.decision === "REJECT") return finishRefused(options, answer, situation);
  await warnOfUnsent(client, options.after);
  const { brief } =
    "key" in answer && answer.key && answer.decision === "RECORDED" && options.push
      ? await client.call("show", { key: answer.key })
      : {};
  const opened = describeSubmodules(submodulesIn(brief && pushOf(brief)?.params))
    .map((line) => ` ${printable(line)}`)
    .join("");
  finishAnswer(options, answer, ({ decision, key = "" }) => {
    const approved = options.approve
      ? " Its first push is approved, unless it touches the policy's review_paths or may hold a secret."
      : "";
    if (decision === "UNCHANGED")
      return `${printable(key)} was sent before, with the same content.${approved}`;
    return `Sent ${printable(key)}.${approved}${opened} Its receiver takes it with: waybill claim ${pasteable(key)}${options.push || options.tag ? " --clone DIR" : ""}`;
  });
}

export const spec: CommandSpec = {
  group: "person",
  summary: "give an agent a piece of work, as a signed handoff",
  examples: [
    `waybill send builder "Add a --version flag" --push origin:agent/version --paths 'src/**' --key version-flag`,
    'waybill send builder "Summarise the logs" --attach app.log --expect summary.md',
    "waybill send --packet packet.json --workspace .",
  ],
  define(command) {
    command
      .argument("[receiver]", "the agent that is to do the work")
      .argument("[purpose]", "what the agent is to do, in a sentence or two")
      .option(
        "--key <key>",
        "a name for the work; work with one key is done only once (default: a name made from this command's contents)",
      )
      .option("--push <remote:branch>", "the remote and branch that the agent may push to", targetArgument)
      .option(
        "--paths <glob>",
        "a pattern for the files that the agent may change; can be repeated (default: all that the policy allows)",
        collectPaths,
      )
      .option(
        "--pushes <n>",
        "allow up to this many pushes, for fix-ups (default: 1; with --pr, 10)",
        wholeNumber(1, 100),
      );
    addPushOptions(command)
      .option(
        "--tag <glob>",
        "allow one tag whose name matches this pattern, which a person reviews; with no --push, write REMOTE:GLOB; can be repeated",
        collect,
      )
      .option("--pr", "open a pull request with the first push, and follow it until it is merged")
      .option(
        "--action <name>",
        "plan a call of one of the operator's tools or endpoints, as NAME or NAME?fixed=value; can be repeated",
        actionArgument,
      )
      .option("--base <branch>", "what the branch starts from (default: the remote's default branch)")
      .option(
        "--input <path>",
        "refuse the push if this file has changed on the base branch meanwhile; can be repeated",
        collect,
      )
      .option("--task <file>", "a file with the full instructions")
      .option("--attach <file>", "a file to deliver with the work; can be repeated", collect)
      .option("--after <key>", "work that must complete before this lands; can be repeated", collect)
      .option(
        "--expect <ref>",
        "the result that shows that the work is done: a file's path, test:NAME, http:NAME, review or pr-open",
      )
      .option("--expires <when>", "when the work expires: a duration or a time (default: 7d)")
      .option("--usd <amount>", "the work's budget in US dollars (default: 25)", amountArgument)
      .addOption(
        new Option(
          "--on-failure <response>",
          "what should happen if the work fails; only retry_with_budget, the default, lets a recovery rule deliver it again",
        ).choices(["reject", "retry_with_budget", "escalate", "request_human"]),
      )
      .option(
        "--approve",
        "approve in advance, so that the first push within these paths lands with no review",
      )
      .option(
        "--parent <key>",
        "for an agent that passes on part of its work: the key of the handoff that it holds",
      )
      .option("--packet <file>", "deliver a handoff that was signed elsewhere, from this file")
      .option("--workspace <dir>", "with --packet: the folder that holds the files which it names");
    addBrokerOptions(addLimitOptions(command)).action(send);
  },
};
