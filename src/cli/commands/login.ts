import { Client } from "../../client/client.ts";
import { loginOf, readIdentity, saveLogin } from "../../node/identity.ts";
import { printable } from "../../protocol/printable.ts";
import type { CommandSpec } from "../command.ts";
import { addUrlOption, type ConnectionOptions, urlOf } from "../connect.ts";
import { finish } from "../output.ts";

function login(file: string, options: ConnectionOptions): void {
  const identity = readIdentity(file);
  const { url } = new Client(identity, { url: urlOf(options) });
  const saved = saveLogin({ ...identity, url });
  const { name, role } = identity;
  finish(options, { name, role, url, file: saved }, () => {
    const commands = loginOf(identity) === "human" ? "A person's" : "An agent's";
    return printable(`${commands} commands now run as ${name} at ${url}. The identity is saved in ${saved}.`);
  });
}

export const spec: CommandSpec = {
  group: "person",
  summary: "save an identity, so that later commands use it by default",
  examples: ["waybill login owner.json", "waybill login builder.json --url https://broker.example.com"],
  define(command) {
    addUrlOption(command.argument("<file>", "an identity file")).action(login);
  },
};
