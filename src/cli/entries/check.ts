// A pipeline runs `check` once for each packet, so its usual form has a small bundle of its own, with no Commander.
import { parseArgs } from "node:util";
import { type CheckFlags, checkPacket } from "../check-packet.ts";
import { reportFailure } from "../output.ts";

const file = { type: "string" } as const;
const options = { registry: file, workspace: file, ledger: file };
const { values, positionals } = parseArgs({ args: process.argv.slice(3), options, strict: false });
const [packet, ...more] = positionals;
const isUsual = Object.entries(values).every(
  ([name, value]) => Object.hasOwn(options, name) && value && value !== true,
);

if (packet && more.length === 0 && isUsual) checkPacket(packet, values as CheckFlags).catch(reportFailure);
else require(`${__dirname}/../program.cjs`);
