import { randomBytes } from "node:crypto";
import { isIP } from "node:net";
import { CONSOLE } from "../../api/console.ts";
import { consoleUrl } from "../../api/console-url.ts";
import { type Proof, statementText } from "../../api/endpoint.ts";
import type { Answer } from "../../api/views.ts";
import type { Client } from "../../client/client.ts";
import { LINK_LIFETIME_MS } from "../../decide/admin/sessions.ts";
import { builtinCrypto } from "../../node/crypto.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { MINUTE } from "../../protocol/time.ts";
import { finishRefused } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { finish } from "../output.ts";

async function proofOf(client: Client, input: object): Promise<Proof> {
  const signer = await client.signer();
  const { registry_version } = await client.call("whoami", {});
  const sig = signer.sign(statementText(client.identity.broker, "link", input, registry_version));
  return { kid: signer.kid, registry_version, sig };
}

async function printLink(options: ConnectionOptions & { enrol?: boolean }): Promise<void> {
  const client = connect(options, "human");
  const page = consoleUrl(client.url);
  if (options.enrol && isIP(page.hostname.replace(/^\[|\]$/g, ""))) {
    throw new WaybillError(
      "bad_url",
      `a passkey needs a host name, and ${page.hostname} is an address; pass --url`,
    );
  }
  const code = randomBytes(24).toString("base64url");
  const input = { code_sha256: builtinCrypto.sha256(code), origin: page.origin };
  const answer = (await client.transport.json({
    method: CONSOLE.link.method,
    path: CONSOLE.link.path,
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ ...input, proof: options.enrol ? await proofOf(client, input) : undefined }),
  })) as Answer;
  if (answer.decision === "REJECT") return finishRefused(options, answer);
  // After the #, the code reaches no server's log.
  const url = `${page.href}#/sign-in/${code}`;
  const purpose = options.enrol ? "sign in and enrol a passkey" : "sign in";
  finish(
    options,
    { url, receipt: answer.receipt },
    () => `Open this within ${LINK_LIFETIME_MS / MINUTE} minutes to ${purpose}. It works once.\n${url}`,
  );
}

export const spec: CommandSpec = {
  group: "person",
  summary: "print a one-time link that signs you in to the web console",
  examples: ["waybill console", "waybill console --enrol"],
  define(command) {
    command.option("--enrol", "sign the link with your key, so that it can enrol one passkey");
    addBrokerOptions(command).action(printLink);
  },
};
