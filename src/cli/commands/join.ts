import { existsSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { call } from "../../client/client.ts";
import { Transport } from "../../client/transport.ts";
import { builtinCrypto } from "../../node/crypto.ts";
import { writeJson } from "../../node/files.ts";
import { loginFile, loginOf, newIdentity } from "../../node/identity.ts";
import { publicEntry } from "../../node/key-file.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addUrlOption, type ConnectionOptions, urlOf } from "../connect.ts";
import { keepIfEnrolled, passphraseFor } from "../enrolment.ts";

async function join(code: string, options: ConnectionOptions & { out?: string }): Promise<void> {
  const url = urlOf(options);
  if (url === undefined) throw new WaybillError("bad_option", "say where the broker is, with --url");
  const transport = new Transport(url, code.trim());
  const { name, role, broker } = await call(transport, "invitation", {});
  const file = options.out ?? loginFile(loginOf({ role }));
  if (existsSync(file))
    throw new WaybillError("bad_option", `${file} exists already; choose another place with --out FILE`);

  const identity = newIdentity({
    name,
    role,
    broker,
    url: transport.url,
    passphrase: await passphraseFor(name, role),
  });
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeJson(file, identity);
  const enrolment = call(transport, "join", {
    key: publicEntry(identity.key),
    token_sha256: builtinCrypto.sha256(identity.token),
  });
  finishAnswer(options, await keepIfEnrolled(file, enrolment), () =>
    printable(`You are ${name} (${role}). Your key is in ${file}, and nowhere else.`),
  );
}

export const spec: CommandSpec = {
  group: "person",
  summary: "join a broker with an invitation; your private key stays on this machine",
  examples: ["waybill join CODE --url https://broker.example.com"],
  define(command) {
    command
      .argument("<code>", "the code that waybill invite printed")
      .option("--out <file>", "the file in which to save your identity (default: it is saved as your login)");
    addUrlOption(command).action(join);
  },
};
