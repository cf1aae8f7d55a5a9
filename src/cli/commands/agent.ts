import { withKeyReplaced, withMember, withoutMember } from "../../api/registry-edits.ts";
import { editRegistry, readRegistry } from "../../client/registry.ts";
import { builtinCrypto } from "../../node/crypto.ts";
import { writeJson } from "../../node/files.ts";
import { newIdentity } from "../../node/identity.ts";
import { publicEntry } from "../../node/key-file.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { parseRegistry } from "../../protocol/registry.ts";
import { nameSchema } from "../../protocol/scalars.ts";
import { parseWith } from "../../protocol/schema.ts";
import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { addRoleOptions, keepIfEnrolled, passphraseFor, type RoleOptions, roleFrom } from "../enrolment.ts";
import { finish, table } from "../output.ts";

async function add(name: string, options: ConnectionOptions & RoleOptions & { out?: string }): Promise<void> {
  parseWith(
    nameSchema,
    name,
    (fault) => new WaybillError("bad_option", `"${name}" cannot be a name: ${fault}`),
  );
  const client = connect(options, "human");
  const role = roleFrom(options);
  const present = await readRegistry(client);
  await client.signer();
  const identity = newIdentity({
    name,
    role,
    url: client.url,
    broker: client.identity.broker,
    passphrase: await passphraseFor(name, role),
  });
  const next = withMember(present.document, {
    name,
    role,
    maySend: options.maySend === true,
    key: publicEntry(identity.key),
  });
  const file = options.out ?? `${name}.json`;
  writeJson(file, identity);
  const answer = await keepIfEnrolled(
    file,
    editRegistry(client, present, next, [[name, builtinCrypto.sha256(identity.token)]]),
  );
  finishAnswer(options, answer.decision === "REJECT" ? answer : Object.assign(answer, { file }), () =>
    printable(`Added ${name} (${role}). Move ${file} to its owner.`),
  );
}

async function revoke(name: string, options: ConnectionOptions & { kid?: string }): Promise<void> {
  const client = connect(options, "human");
  const { kid } = options;
  const present = await readRegistry(client);
  const next =
    kid === undefined ? withoutMember(present.document, name) : withKeyReplaced(present.document, name, kid);
  const revoked = kid === undefined ? `${name}, with its token and keys` : `key ${kid}`;
  finishAnswer(options, await editRegistry(client, present, next), () =>
    printable(`Revoked ${revoked}. Nothing that rests on it lands from now on.`),
  );
}

async function list(options: ConnectionOptions): Promise<void> {
  const { agents } = parseRegistry((await readRegistry(connect(options, "human"))).document);
  const members = [...agents].map(([name, { isHuman, isOperator, keys, passkeys }]) => ({
    name,
    role: roleFrom({ human: isHuman, operator: isOperator }),
    kids: [...keys, ...passkeys].map(({ kid }) => String(kid)),
  }));
  finish(options, { members }, () =>
    table([
      ["NAME", "ROLE", "KEYS"],
      ...members.map(({ name, role, kids }) => [name, role, kids.join(" ")].map(printable)),
    ]),
  );
}

export const spec: CommandSpec = {
  group: "operator",
  summary: "add, revoke and list agents and people",
  examples: ["waybill agent add tester", "waybill agent revoke tester", "waybill agent list"],
  define(command) {
    const adding = command
      .command("add <name>")
      .description(
        "make an identity file for an agent or a person; to keep their key off this machine, use waybill invite instead",
      );
    addBrokerOptions(
      addRoleOptions(adding).option("--out <file>", "where to write it (default: NAME.json)"),
    ).action(add);
    const revoking = command
      .command("revoke <name>")
      .description("remove an agent or a person, so that nothing more lands in their name");
    addBrokerOptions(revoking.option("--kid <kid>", "remove only this key")).action(revoke);
    addBrokerOptions(command.command("list").description("list who is in the registry")).action(list);
  },
};
