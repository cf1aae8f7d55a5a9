import { join } from "node:path";
import { describeLastWords, describeUsage } from "../../api/account-text.ts";
import { fillCommands } from "../../api/commands.ts";
import { describeNotice } from "../../api/notices.ts";
import type { OperationDetail } from "../../api/views.ts";
import { ENDED_STATES } from "../../api/vocabulary.ts";
import { describeSummary, quoted } from "../../api/wording.ts";
import type { Client } from "../../client/client.ts";
import { saveFiles } from "../../client/files.ts";
import { receiptsOf } from "../../client/waiting.ts";
import { printable } from "../../protocol/printable.ts";
import { describeBrief } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { finish, paint } from "../output.ts";
import { describeStory, readWithStory } from "../story.ts";

function describeDetail(detail: OperationDetail): string[] {
  const { operation_id: key, title, state, response, from, to, brief, question, notice } = detail;
  const listing = (label: string, names: string[]) =>
    names.length > 0 && `${label}: ${printable(names.join(", "))}`;
  return [
    `${paint("bold", printable(title ? `${title} (${key})` : key))} is ${paint("bold", state)}: ${printable(describeSummary(detail))}.`,
    !ENDED_STATES.includes(state) && printable(fillCommands(response, { KEY: key })),
    detail.ticketless
      ? `\nBegun by ${printable(to)} with no ticket, under grant ${detail.grant}`
      : `\nFrom ${printable(from)} to ${printable(to)}`,
    brief
      ? describeBrief(brief)
      : listing("Expected", detail.expected_artifact === undefined ? [] : [detail.expected_artifact]),
    detail.pull_request &&
      printable(`Pull request ${detail.pull_request.number}: ${detail.pull_request.url}`),
    detail.pull_request_standing,
    listing("Passed on from", detail.parent === undefined ? [] : [detail.parent]),
    listing("Passed on as", detail.children),
    listing("Awaited by", detail.dependants),
    listing(
      "Handed in",
      detail.handed_in.map(({ path }) => path),
    ),
    ...(detail.usage ?? []).map(describeUsage),
    detail.last_words && `\n${describeLastWords(to, detail.last_words)}`,
    question &&
      `\nA question for ${printable(question.to)}, who replies with waybill answer --question ${question.id}:\n${quoted(question.text)}`,
    notice && `\n${describeNotice(notice, key)}`,
  ].filter((line) => typeof line === "string");
}

/** What was handed in goes under the folder, and the task with its attachments under `task` there. */
async function save(
  client: Client,
  { operation_id: key, brief, handed_in }: OperationDetail,
  dir: string,
): Promise<string[]> {
  const results = await saveFiles(client, key, handed_in, dir);
  return [...results, ...(brief ? await saveFiles(client, key, brief.files, join(dir, "task")) : [])];
}

async function show(key: string, options: ConnectionOptions & { save?: string }): Promise<void> {
  const client = connect(options, "human", "agent");
  const { detail, steps } = await readWithStory(client, key);
  const timeline = options.json ? await receiptsOf(client, detail.operation_id) : [];
  const saved = options.save === undefined ? [] : await save(client, detail, options.save);
  finish(options, { ...detail, story: { steps }, timeline, saved }, () =>
    [
      ...describeDetail(detail),
      `\n${describeStory(steps, detail.attempts)}`,
      ...saved.map((file) => `Saved ${printable(file)}`),
    ].join("\n"),
  );
}

export const spec: CommandSpec = {
  group: "person",
  summary: "show one operation: its state, its terms and all that has happened",
  examples: ["waybill show version-flag", "waybill show summary --save results"],
  define(command) {
    command
      .argument("<key>", "the work's key, or its branch")
      .option(
        "--save <dir>",
        "save the files that the agent handed in to this folder, and the task's own files under task/ in it",
      );
    addBrokerOptions(command).action(show);
  },
};
