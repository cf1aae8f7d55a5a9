import { generateKey, type PrivateKey } from "../../node/crypto.ts";
import { writeJson } from "../../node/files.ts";
import { publicEntry, type StoredKey, sealKey } from "../../node/key-file.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { keySchema, nameSchema } from "../../protocol/scalars.ts";
import { parseWith } from "../../protocol/schema.ts";
import type { CommandSpec } from "../command.ts";
import { finish, type OutputOptions } from "../output.ts";
import { newPassphrase } from "../passphrase.ts";

interface KeygenFlags extends OutputOptions {
  out?: string;
  kid?: string;
  human?: boolean;
  seal?: boolean;
}

async function sealed(key: PrivateKey): Promise<StoredKey> {
  const passphrase = await newPassphrase(key.agent);
  if (passphrase !== undefined) return sealKey(key, passphrase);
  throw new WaybillError("passphrase_required", "--seal needs WAYBILL_PASSPHRASE, or a terminal to ask on");
}

async function keygen(agent: string, options: KeygenFlags): Promise<void> {
  const invalid = (what: string) => (fault: string) => new WaybillError("bad_argument", `${what}: ${fault}`);
  parseWith(nameSchema, agent, invalid("the agent's name"));
  const key = generateKey(agent, options.kid);
  parseWith(keySchema, key.kid, invalid("--kid"));
  const file = options.out ?? `${agent}.key.json`;
  writeJson(file, options.seal ? await sealed(key) : key);
  const entry = { kind: options.human ? "human" : undefined, keys: [publicEntry(key)] };
  if (!options.json) {
    process.stderr.write(
      `Wrote ${printable(file)}; keep it secret. Add this under "agents" in the registry:\n`,
    );
  }
  finish(options, { agent, file, sealed: options.seal === true, entry }, () =>
    JSON.stringify({ [agent]: entry }, null, 2),
  );
}

export const spec: CommandSpec = {
  group: "offline",
  summary: "make a signing key, and print its registry entry",
  examples: ["waybill keygen planner", "waybill keygen owner --human --seal --out owner.key.json"],
  define(command) {
    command
      .argument("<agent>", "whose key it is")
      .option("--out <file>", "the file to write, which must not exist yet (default: AGENT.key.json)")
      .option("--kid <id>", "the key's id (default: AGENT-1)")
      .option("--human", "mark the entry as a person's, who may approve")
      .option("--seal", "protect the key with a passphrase, from a prompt or from WAYBILL_PASSPHRASE")
      .action(keygen);
  },
};
