import { realpathSync, statSync } from "node:fs";
import { type Command, InvalidArgumentError } from "commander";
import { COMMIT_PINS, fitsPlan } from "../../checker/approvals.ts";
import { readPacket } from "../../checker/read.ts";
import { builtinCrypto } from "../../node/crypto.ts";
import { readBytes, writeJson } from "../../node/files.ts";
import { readKeyFile } from "../../node/key-file.ts";
import { canonical } from "../../protocol/canonical.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { parseJson } from "../../protocol/json.ts";
import type { ApprovalSubject, DetachedApproval, Params } from "../../protocol/packet.ts";
import { printable } from "../../protocol/printable.ts";
import { signApproval, signHandoff } from "../../protocol/signatures.ts";
import { formatTime, parseDeadline } from "../../protocol/time.ts";
import { isObject, isText, type JsonObject } from "../../protocol/values.ts";
import type { CommandSpec } from "../command.ts";
import { sayJson } from "../json-output.ts";
import { finish, type OutputOptions } from "../output.ts";
import { unlock } from "../passphrase.ts";

interface SignFlags extends OutputOptions {
  key: string;
  out?: string;
  inPlace?: boolean;
}

interface ApprovalOptions extends SignFlags {
  action: string;
  expires: string;
  param?: Params;
  detached?: boolean;
}

type Document = JsonObject & { handoff: JsonObject };

const cannotSign = (cause: string) => new WaybillError("cannot_sign", `cannot sign: ${cause}`);

/** The whole file, since members beside the handoff are kept. */
function readDocument(path: string): Document {
  const bytes = readBytes(path, "the packet");
  const read = readPacket(bytes);
  if ("fault" in read) throw new WaybillError(read.fault.code, `${path}: ${read.fault.message}`);
  return parseJson(bytes) as Document;
}

function deliver(signed: unknown, path: string, options: SignFlags): void {
  const file = options.inPlace ? path : options.out;
  if (file === undefined) {
    sayJson(signed);
    return;
  }
  if (options.inPlace) writeJson(realpathSync(file), signed, { replace: true, mode: statSync(file).mode });
  else writeJson(file, signed, { mode: 0o666 });
  finish(options, { file }, () => `Wrote ${printable(file)}.`);
}

async function signPacket(path: string, options: SignFlags): Promise<void> {
  const document = readDocument(path);
  const key = readKeyFile(options.key);
  if (document.handoff.from !== key.agent) {
    throw cannotSign(`this key is ${key.agent}'s, and the handoff's "from" names somebody else`);
  }
  const signer = builtinCrypto.signer(await unlock(key));
  deliver({ ...document, ...signHandoff(document.handoff, signer) }, path, options);
}

function subjectOf({ idempotency_key, from, to }: JsonObject): ApprovalSubject {
  if (isText(idempotency_key) && isText(from) && isText(to)) return { idempotency_key, from, to };
  throw cannotSign("the handoff needs idempotency_key, from and to");
}

/** An approval pins all that the plan says of its action, so it cannot be moved to another target. */
function paramsFor(handoff: JsonObject, { action, param }: ApprovalOptions): Params {
  const plan = Array.isArray(handoff.planned_actions) ? handoff.planned_actions.filter(isObject) : [];
  const named = plan.filter(({ name }) => name === action);
  const [first, ...others] = named.length > 0 ? named : plan.filter(({ tool }) => tool === action);
  if (!first) throw cannotSign(`no planned action has ${action} as its name or tool`);
  if (others.some(({ params }) => canonical(params ?? {}) !== canonical(first.params ?? {}))) {
    throw cannotSign(
      `${action} stands for several actions with different params; approve each by a name of its own`,
    );
  }
  const planned = isObject(first.params) ? first.params : {};
  if (fitsPlan(param, planned)) return { ...planned, ...param };
  throw cannotSign(`--param differs from the plan, to which it may only add ${COMMIT_PINS.join(", ")}`);
}

function expiryOf(text: string): string | undefined {
  if (text === "never") return undefined;
  const time = parseDeadline(text, Date.now());
  if (time === undefined) {
    throw cannotSign("--expires takes a duration such as 7d, a time such as 2030-01-01T00:00:00Z, or never");
  }
  if (time <= Date.now()) throw cannotSign("--expires is in the past");
  return formatTime(time);
}

/** It replaces the approver's earlier one for the action. The sender's signature no longer holds, and goes. */
function embed({ signature, ...document }: Document, detached: DetachedApproval): Document {
  const { idempotency_key, from, to, ...approval } = detached;
  const { authority = {} } = document.handoff;
  const approvals = isObject(authority) ? (authority.approvals ?? []) : undefined;
  if (!isObject(authority) || !Array.isArray(approvals))
    throw cannotSign("authority.approvals is not a list");
  const others = approvals.filter(
    (other) => !isObject(other) || other.approver !== approval.approver || other.action !== approval.action,
  );
  const handoff = { ...document.handoff, authority: { ...authority, approvals: [...others, approval] } };
  return { ...document, handoff };
}

async function signApprovalOf(path: string, options: ApprovalOptions): Promise<void> {
  if (options.detached && options.inPlace)
    throw cannotSign("a detached approval would replace the packet; use --out");
  const document = readDocument(path);
  const { handoff } = document;
  const subject = subjectOf(handoff);
  const key = readKeyFile(options.key);
  if (key.agent === subject.to) throw cannotSign(`${key.agent} cannot approve work it receives`);
  const params = paramsFor(handoff, options);
  // An embedded approval is part of the packet, so it cannot name the packet's digest.
  if (options.detached) params.packet_sha256 ??= builtinCrypto.sha256(canonical(handoff));
  const terms = { action: options.action, expires_at: expiryOf(options.expires), params };
  const approval = signApproval(terms, subject, builtinCrypto.signer(await unlock(key)));
  deliver(options.detached ? approval : embed(document, approval), path, options);
  if (!options.detached && !options.json) {
    process.stderr.write(`Next, ${printable(subject.from)} signs the packet with \`waybill sign packet\`.\n`);
  }
}

function addParam(pair: string, params: Params = {}): Params {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
  if (name === undefined) throw new InvalidArgumentError("Write it as NAME=VALUE.");
  return { ...params, [name]: value };
}

function subcommand(parent: Command, name: string, description: string): Command {
  const command = parent.command(name).description(description);
  return command
    .argument("<packet>", "the packet's file")
    .requiredOption("--key <file>", "a key file or an identity file")
    .option("--out <file>", "the file to write, which must not exist yet (default: standard output)")
    .addOption(command.createOption("--in-place", "replace the packet's file").conflicts("out"));
}

export const spec: CommandSpec = {
  group: "offline",
  summary: "sign a packet, or an approval of one of its actions",
  examples: [
    "waybill sign approval packet.json --key owner.key.json --action push_branch --in-place",
    "waybill sign packet packet.json --key planner.key.json --in-place",
  ],
  define(command) {
    subcommand(
      command,
      "packet",
      "sign a packet as its sender; add its approvals first, since the signature covers them",
    ).action(signPacket);
    subcommand(
      command,
      "approval",
      "approve one of a packet's planned actions, with exactly the parameters that it has",
    )
      .requiredOption("--action <name>", "the action's name, or its tool")
      .option("--expires <when>", "when the approval expires: a duration, a time, or never", "7d")
      .option(
        "--param <name=value>",
        "approve it only with this parameter too, such as commit=SHA; can be repeated",
        addParam,
      )
      .option(
        "--detached",
        "write the approval by itself, instead of into the packet; it holds only for this exact packet",
      )
      .action(signApprovalOf);
  },
};
