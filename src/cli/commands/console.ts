import { randomBytes } from "node:crypto";
import { Option } from "commander";
import { consoleUrl, isAddress, publicUrlSchema } from "../../api/console-url.ts";
import { type Proof, statementText } from "../../api/endpoint.ts";
import type { Client } from "../../client/client.ts";
import { callConsole } from "../../client/console.ts";
import { LINK_LIFETIME_MS } from "../../decide/admin/sessions.ts";
import { builtinCrypto } from "../../node/crypto.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { PASSKEY_POWERS } from "../../protocol/passkey.ts";
import { printable } from "../../protocol/printable.ts";
import { parseWith } from "../../protocol/schema.ts";
import { MINUTE } from "../../protocol/time.ts";
import { finishAnswer, finishRefused } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { addHomeOption, enterHome, type HomeOptions } from "../home-option.ts";
import { finish } from "../output.ts";
import { drawQrCode } from "../qr-code.ts";

interface ConsoleFlags extends ConnectionOptions, HomeOptions {
  enrol?: boolean;
  sessions?: boolean;
  end?: string;
  publicUrl?: string;
}

async function proofOf(client: Client, input: object): Promise<Proof> {
  const signer = await client.signer();
  const { registry_version } = await client.call("whoami", {});
  const sig = signer.sign(statementText(client.identity.broker, "link", input, registry_version));
  return { kid: signer.kid, registry_version, sig };
}

function forPhone(url: URL): string {
  if (url.hostname !== "localhost") return `Or scan this with your phone:\n${drawQrCode(url.href)}`;
  return "A phone cannot reach localhost. For a QR code, give the broker an HTTPS name: waybill console --public-url URL";
}

async function printLink(options: ConsoleFlags): Promise<void> {
  const client = connect(options, "human");
  const publicUrl = options.url === undefined ? (await client.call("whoami", {})).public_url : undefined;
  const page = consoleUrl(client.url, publicUrl);
  if (options.enrol && isAddress(page.hostname)) {
    throw new WaybillError(
      "bad_url",
      `a passkey needs a host name, and ${page.hostname} is an address; pass --url, or set one with --public-url`,
    );
  }
  const code = randomBytes(24).toString("base64url");
  const plain = { code_sha256: builtinCrypto.sha256(code), origin: page.origin };
  const enrolling = { ...plain, passkey_may: [...PASSKEY_POWERS] };
  const input = options.enrol ? { ...enrolling, proof: await proofOf(client, enrolling) } : plain;
  const answer = await callConsole(client, "link", input);
  if (answer.decision === "REJECT") return finishRefused(options, answer);
  // After the #, the code reaches no server's log.
  const url = `${page.href}#/sign-in/${code}`;
  const purpose = options.enrol ? "sign in and enrol a passkey" : "sign in";
  finish(options, { url, receipt: answer.receipt }, () =>
    [
      `Open this within ${LINK_LIFETIME_MS / MINUTE} minutes to ${purpose}. It works once.`,
      url,
      ...(options.enrol ? [forPhone(new URL(url))] : []),
    ].join("\n"),
  );
}

async function listSessions(options: ConsoleFlags): Promise<void> {
  const { sessions } = await callConsole(connect(options, "human"), "sessions", {});
  const lines = sessions.map(({ id, device, origin, passkey = "a link", started_at }) =>
    printable(`${id}  ${device}, since ${started_at}, at ${origin}, with ${passkey}`),
  );
  finish(options, { sessions }, () => lines.join("\n") || "You are not signed in to the console anywhere.");
}

async function endSession(options: ConsoleFlags, id: string): Promise<void> {
  const answer = await callConsole(connect(options, "human"), "endSession", { id });
  finishAnswer(options, answer, () =>
    id === "all" ? "You are signed out of the console everywhere." : "That session has ended.",
  );
}

function setPublicUrl(options: ConsoleFlags, given: string): void {
  const refuse = (fault: string) => new WaybillError("bad_option", `--public-url: ${fault}`);
  const origin = given === "none" ? undefined : new URL(parseWith(publicUrlSchema, given, refuse)).origin;
  const home = enterHome(options.home);
  home.save({ ...home.settings, public_url: origin });
  finish(options, { public_url: origin ?? null }, () =>
    origin
      ? `Links now lead to ${origin}. To enrol a passkey there, run: waybill console --enrol`
      : "Links now lead to the broker's own address.",
  );
}

async function run(options: ConsoleFlags): Promise<void> {
  if (options.publicUrl !== undefined) return setPublicUrl(options, options.publicUrl);
  if (options.end !== undefined) return endSession(options, options.end);
  return options.sessions ? listSessions(options) : printLink(options);
}

export const spec: CommandSpec = {
  group: "person",
  summary: "print a one-time link that signs you in to the web console",
  examples: [
    "waybill console",
    "waybill console --enrol",
    "waybill console --public-url https://waybill.example.com",
    "waybill console --end all",
  ],
  define(command) {
    const acts = [
      new Option(
        "--enrol",
        "make the link enrol a passkey, with which you can sign in, approve and lift a hold from a browser",
      ),
      new Option("--sessions", "list where you are signed in"),
      new Option("--end <id>", "sign out of the session with this id, or of every session with the word all"),
      new Option(
        "--public-url <url>",
        "on the broker's machine: set the address that links and passkeys use, or remove it with the word none",
      ),
    ];
    for (const [at, act] of acts.entries())
      command.addOption(act.conflicts(acts.slice(0, at).map((other) => other.attributeName())));
    addBrokerOptions(addHomeOption(command)).action(run);
  },
};
