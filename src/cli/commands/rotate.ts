import { existsSync, renameSync } from "node:fs";
import { Argument } from "commander";
import { MAX_SUCCESSIONS, successionText } from "../../api/admin.ts";
import { builtinCrypto, newToken } from "../../node/crypto.ts";
import { writeJson } from "../../node/files.ts";
import { findIdentityFile, newStoredKey } from "../../node/identity.ts";
import { publicEntry } from "../../node/key-file.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { keepIfEnrolled, passphraseFor } from "../enrolment.ts";

async function rotateOwn(what: "token" | "key", options: ConnectionOptions): Promise<void> {
  const file = findIdentityFile(options.as, ["human", "agent"]);
  const draft = `${file}.new`;
  if (existsSync(draft)) {
    const remedy = `if waybill whoami --as ${draft} works, move it over ${file}; if not, delete it`;
    throw new WaybillError("rotation_unfinished", `an earlier rotation got no answer: ${remedy}`);
  }
  const client = connect({ ...options, as: file });
  const { identity } = client;
  const { name, role } = identity;
  const { registry_version } = await client.call("whoami", {});
  const signer = await client.signer();
  // The token changes with the key too, so that whoami tells whether a rotation with no answer went through.
  const key =
    what === "key"
      ? newStoredKey(name, `${name}-${registry_version + 1}`, await passphraseFor(name, role))
      : undefined;
  const next = { ...identity, token: newToken("wb"), key: key ?? identity.key };
  if (key) {
    const entry = publicEntry(key);
    const sig = signer.sign(successionText(identity.broker, name, entry));
    next.successions = [...(identity.successions ?? []), { kid: signer.kid, next: entry, sig }].slice(
      -MAX_SUCCESSIONS,
    );
  }
  writeJson(draft, next);
  const change = { token_sha256: builtinCrypto.sha256(next.token), key: key && publicEntry(key) };
  const answer = await keepIfEnrolled(draft, client.callSigned("rotate", change, registry_version));
  if (answer.decision !== "REJECT") renameSync(draft, file);
  const lapsed = key
    ? " Your passkeys are gone, and what the old key signed no longer counts: renew open handoffs with waybill amend KEY --expires 7d."
    : "";
  finishAnswer(options, answer, () =>
    printable(
      `${file} has a new ${key ? "key and token" : "token"}, and other copies of it no longer work.${lapsed}`,
    ),
  );
}

async function rotate(what: "token" | "key" | "broker-key", options: ConnectionOptions): Promise<void> {
  if (what !== "broker-key") return rotateOwn(what, options);
  const client = connect(options, "human");
  // Anybody else goes on to a refusal that is receipted.
  const isOperator = (await client.call("whoami", {})).role === "operator";
  const retiring = isOperator ? (await client.call("checkpoint", {})).kid : "";
  const answer = await client.callSigned("rotateBrokerKey", { retiring });
  finishAnswer(
    options,
    answer,
    () => "The broker signs with a new key. The whole chain still verifies from broker.pub.json.",
  );
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "replace your own token or key, or the broker's key",
  examples: ["waybill rotate token", "waybill rotate key --as builder.json", "waybill rotate broker-key"],
  define(command) {
    addBrokerOptions(
      command.addArgument(new Argument("<what>").choices(["token", "key", "broker-key"])),
    ).action(rotate);
  },
};
