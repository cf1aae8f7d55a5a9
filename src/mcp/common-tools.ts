import * as z from "zod/mini";
import { describeFeedback } from "../api/feedback-text.ts";
import { describeNotice, describeWaitNews } from "../api/notices.ts";
import { resultOf } from "../api/result.ts";
import type { Brief, OperationView } from "../api/views.ts";
import { ENDED_STATES, MAX_REASON_LENGTH, STATES } from "../api/vocabulary.ts";
import { quoted } from "../api/wording.ts";

import { LONGEST_WAIT_SECONDS } from "../api/work.ts";
import { TASK_FILE } from "../client/compose.ts";
import { encodeFiles } from "../client/send.ts";
import { builtinCrypto } from "../node/crypto.ts";
import { WaybillError } from "../protocol/errors.ts";
import { printable } from "../protocol/printable.ts";
import { keySchema } from "../protocol/scalars.ts";
import { linesOf } from "./plan.ts";
import { codesOf, type Desk, recorded, refused, restated, type Tool, tool, withStanding } from "./tool.ts";

/** What a model's context can spare for one file. */
const LONGEST_FILE_BYTES = 64 * 1024;
/** Under the minute after which MCP clients give up on a call. */
const USUAL_WAIT_SECONDS = 45;
const OPEN_STATES = STATES.filter((state) => !ENDED_STATES.includes(state));

export const described = <S extends z.ZodMiniType>(schema: S, description: string) =>
  schema.check(z.describe(description));
export const optional = <S extends z.ZodMiniType>(schema: S, description: string) =>
  described(z.optional(schema), description);

export const keyField = described(keySchema, "The handoff's key, or its branch");
export const textFiles = z.array(z.strictObject({ path: z.string(), text: z.string() }));
export const attachmentsOf = (files: z.infer<typeof textFiles> = []) =>
  files.map(({ path, text }) => ({ path, content: Buffer.from(text) }));

/** The arguments that say which claim a call is about. */
export type HeldClaim = { key: typeof keyField; claim_token?: z.ZodMiniType<string | undefined> };

/** One of a handoff's files, quoted. */
async function describeFile(desk: Pick<Desk, "call">, { key, files }: Brief, path: string): Promise<string> {
  const file = files.find((each) => each.path === path);
  if (!file) throw new WaybillError("bad_option", `${key} has no file ${path}`);
  if (file.bytes > LONGEST_FILE_BYTES)
    return printable(`${path} has ${file.bytes} bytes, too many to show; read the claim's copy of it.`);
  const { base64 } = await desk.call("file", { key, sha256: file.sha256 });
  return `${printable(path)}:\n${quoted(Buffer.from(base64, "base64").toString())}`;
}

/** The full instructions, where they say more than the purpose, and the names of the other files. */
export async function describeTask(desk: Pick<Desk, "call">, brief: Brief): Promise<string> {
  const others = brief.files.filter(({ path }) => path !== TASK_FILE).map(({ path }) => path);
  const task = brief.files.find(({ path }) => path === TASK_FILE);
  const isPurpose = task?.sha256 === builtinCrypto.sha256(brief.purpose);
  return linesOf(
    task && !isPurpose && (await describeFile(desk, brief, TASK_FILE)),
    others.length > 0 && printable(`Attached: ${others.join(", ")}`),
  );
}

function describeList({ operations, next }: { operations: OperationView[]; next?: string | undefined }) {
  const line = ({ operation_id, state, from, to, purpose = "(no packet)" }: OperationView) =>
    printable(`- ${operation_id} (${state}, ${from} to ${to}): ${purpose}`);
  return linesOf(...operations.map(line), next !== undefined && "There is more than this.");
}

const inbox = tool({
  name: "inbox",
  description: "List the handoffs that wait for you to claim them.",
  isReadOnly: true,
  input: z.strictObject({}),
  async run(desk) {
    const page = await desk.call("inbox", {});
    const text = page.operations.length
      ? `${describeList(page)}\nNext: call claim with a key, or check to read one first.`
      : "Nothing is waiting. For work that you hold already, call status.";
    return { decision: "OK", text };
  },
});

const check = tool({
  name: "check",
  description: "Read a handoff's task, terms and attachments, without claiming or changing it.",
  isReadOnly: true,
  input: z.strictObject({ key: keyField, file: optional(z.string(), "An attachment to show") }),
  async run(desk, { key, file }) {
    const operation = await desk.call("show", { key });
    const { brief } = operation;
    const text = brief && (await (file ? describeFile(desk, brief, file) : describeTask(desk, brief)));
    return withStanding(operation, {
      decision: "OK",
      text: text ?? "This work has no packet, and no files.",
    });
  },
});

const status = tool({
  name: "status",
  description: "Say where one handoff stands, with its latest news; with no key, list your open work.",
  isReadOnly: true,
  input: z.strictObject({ key: z.optional(keyField) }),
  async run(desk, { key }) {
    if (key === undefined) {
      const list = describeList(await desk.call("status", { state: OPEN_STATES }));
      return { decision: "OK", text: list || "You have no open work." };
    }
    const operation = await desk.call("show", { key });
    const { notice } = operation;
    return withStanding(operation, { decision: "OK", text: notice ? describeNotice(notice, key) : "" });
  },
});

const feedback = tool({
  name: "feedback",
  description: "Read the checks, failing logs and comments of the handoff's pull request.",
  isReadOnly: true,
  input: z.strictObject({ key: keyField }),
  async run(desk, { key }) {
    const answer = await desk.call("feedback", { key });
    if (answer.decision === "REJECT") return refused(desk, answer);
    return restated(desk, key, { decision: "OK", text: describeFeedback(answer) }, answer);
  },
});

/** The tools that are the same wherever they run. None approves, and none judges an outcome. */
export function commonTools(holder: HeldClaim): Tool[] {
  const about = holder as Required<HeldClaim>;
  const report = tool({
    name: "report",
    description:
      "Record real progress, or that you wait for something outside Waybill. Work with no packet is also accepted or rejected here.",
    input: z.strictObject({
      ...about,
      event: z.enum(["progress", "waiting", "accepted", "rejected"]),
      reason: optional(
        z.string().check(z.maxLength(MAX_REASON_LENGTH)),
        "A few words, kept for good in the receipts, so nothing private. For waiting, what for",
      ),
    }),
    async run(desk, input) {
      const answer = await desk.call("report", { ...input, claim_token: desk.tokenFor(input) });
      return recorded(desk, input.key, answer, () => `Recorded: ${input.event}.`);
    },
  });

  const ask = tool({
    name: "ask",
    description: "Ask a person a question, such as for more paths. The answer comes through wait.",
    input: z.strictObject({
      ...about,
      text: z.string().check(z.minLength(1), z.maxLength(16_384)),
      to: optional(z.string(), "By default, the sender"),
    }),
    async run(desk, input) {
      const answer = await desk.call("ask", { ...input, claim_token: desk.tokenFor(input) });
      return recorded(desk, input.key, answer, () => "Asked.");
    },
  });

  const wait = tool({
    name: "wait",
    description: "Wait for an approval, an answer or a verdict. While it says PENDING, call it again.",
    isReadOnly: true,
    input: z.strictObject({
      ...about,
      seconds: optional(
        z.number().check(z.gte(0), z.lte(LONGEST_WAIT_SECONDS)),
        `At most this long; by default ${USUAL_WAIT_SECONDS}`,
      ),
    }),
    async run(desk, input, signal) {
      const { key, seconds = USUAL_WAIT_SECONDS } = input;
      const answer = await desk.call("wait", { key, seconds, claim_token: desk.tokenFor(input) }, { signal });
      if (answer.decision === "REJECT") return refused(desk, answer);
      const { decision, operation } = answer;
      const result = resultOf(answer);
      if (decision === "PENDING")
        return restated(desk, key, { decision, result, text: "Still pending." }, answer);
      const codes = codesOf(answer.unseen ?? operation.notice?.reasons);
      return restated(
        desk,
        key,
        { decision, result, text: linesOf(...describeWaitNews(answer)), codes },
        answer,
      );
    },
  });

  const complete = tool({
    name: "complete",
    description: "Report the work done, so that its outcome is verified. Only the state verified is success.",
    input: z.strictObject({
      ...about,
      files: optional(textFiles, "Results to hand in"),
      no_change: optional(z.boolean(), "Nothing needed doing; the sender confirms that"),
    }),
    async run(desk, input) {
      const files = encodeFiles(attachmentsOf(input.files));
      const answer = await desk.call("complete", { ...input, files, claim_token: desk.tokenFor(input) });
      return recorded(desk, input.key, answer, ({ status }) =>
        status === "verified" ? "Verified." : "Reported complete, and not verified yet.",
      );
    },
  });

  return [inbox, check, report, ask, wait, complete, status, feedback];
}
