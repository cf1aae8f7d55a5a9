import type { EndpointName, InputOf, OutputOf } from "../src/api/endpoints.ts";
import { Client, readIdentity } from "../src/client/index.ts";
import { writeJson } from "../src/node/files.ts";
import { isSealed, sealKey } from "../src/node/key-file.ts";
import { type Case, compareWith, summed } from "./cases.ts";
import { agedHome } from "./fill.ts";
import type { Bench, Suite } from "./frame.ts";
import { type Served, serve } from "./home.ts";
import { expectDecision, timeOnce } from "./measure.ts";
import { type RunOptions, waybill, waybillWithPeak } from "./processes.ts";
import { newScene, WRITE_COMMANDS, type Write, type WriteCommand } from "./write-commands.ts";

const DONE = ["ACCEPT", "RECORDED"];

/** Remembers how long its last request to each endpoint took. */
class TimedClient extends Client {
  readonly took = new Map<EndpointName, number>();

  override async call<N extends EndpointName>(name: N, input: InputOf<N>): Promise<OutputOf<N>> {
    const began = performance.now();
    const answer = await super.call(name, input);
    this.took.set(name, performance.now() - began);
    return answer;
  }
}

/** Runs one write, and gives what it measured. */
type Way<Result> = (command: WriteCommand, write: Write, folder: string) => Promise<Result>;

function overHttp({ identities, url }: Served): Way<number> {
  const clients = {
    owner: new TimedClient(identities.owner, { url }),
    builder: new TimedClient(identities.builder, { url }),
  };
  return async ({ who, endpoint }, { call, as }) => {
    const client = as === undefined ? clients[who] : new TimedClient(readIdentity(as), { url });
    expectDecision(await call(client), ...DONE);
    return client.took.get(endpoint) ?? Number.NaN;
  };
}

const expectDone = ({ stdout }: { stdout: string }) => expectDecision(JSON.parse(stdout), ...DONE);

const timed = async (args: string[], options: RunOptions) =>
  (await timeOnce(() => waybill(args, options).then(expectDone))).ms;

const weighed = async (args: string[], options: RunOptions) => (await waybillWithPeak(args, options)).peakMb;

function asCommand<Result>(
  { envOf }: Served,
  env: NodeJS.ProcessEnv,
  measure: (args: string[], options: RunOptions) => Promise<Result>,
): Way<Result> {
  return ({ who }, { args, as }, cwd) =>
    measure([...args, "--json"], {
      cwd,
      env: { ...envOf(who), ...(as && { WAYBILL_IDENTITY: as }), ...env },
    });
}

/** The owner as a person usually is, with a passphrase that is slow to try on purpose. */
function sealedOwner(bench: Bench, served: Served): NodeJS.ProcessEnv {
  const { owner } = served.identities;
  const [file, passphrase] = [`${bench.folder("sealed")}/owner.json`, bench.seeded.hex(24)];
  writeJson(file, { ...owner, key: isSealed(owner.key) ? owner.key : sealKey(owner.key, passphrase) });
  return { WAYBILL_IDENTITY: file, WAYBILL_PASSPHRASE: passphrase };
}

const sizesOf = (bench: Bench) => ({ lap: bench.upTo(8), rounds: bench.upTo(9), processes: bench.upTo(7) });

/** How often `compareWrites` prepares each command: the warm-ups and the run for memory count too. */
export function runsOfEach(bench: Bench): number {
  const { lap, rounds, processes } = sizesOf(bench);
  return lap * (rounds + 1) + processes + 2;
}

/** Each of `commands` against a claim: the one request that writes, and then the whole command. */
export async function compareWrites(
  bench: Bench,
  served: Served,
  commands: Record<string, WriteCommand>,
  unjudged: (
    caseOf: (command: WriteCommand, env: NodeJS.ProcessEnv) => Case,
  ) => Record<string, Case> = () => ({}),
): Promise<void> {
  async function perform<Result>(command: WriteCommand, way: Way<Result>): Promise<Result> {
    const scene = newScene(bench, served);
    const write = await command.prepare(scene);
    const result = await way(command, write, scene.folder);
    await write.undo?.();
    return result;
  }
  const { lap, rounds, processes } = sizesOf(bench);
  const request = overHttp(served);
  const requestCase = (command: WriteCommand): Case => ({
    lap: summed(lap, () => perform(command, request)),
    peakMb: served.peakMb,
  });
  const processCase = (command: WriteCommand, env = {}): Case => ({
    lap: summed(1, () => perform(command, asCommand(served, env, timed))),
    peakMb: () => perform(command, asCommand(served, env, weighed)),
  });
  async function compare(
    label: (name: string) => string,
    caseOf: typeof requestCase,
    rounds: number,
    more = {},
  ) {
    const judged = Object.entries(commands).map(([name, command]) => [
      label(name),
      { ...caseOf(command), atMost: 2 },
    ]);
    const yardstick = { name: label("claim"), unit: "a claim", ...caseOf(WRITE_COMMANDS.claim) };
    await compareWith(bench, yardstick, { ...Object.fromEntries(judged), ...more }, rounds);
  }
  await compare((name) => `${name}, over HTTP`, requestCase, rounds);
  await compare((name) => `waybill ${name}`, processCase, processes, unjudged(processCase));
}

export const suite: Suite = {
  async run(bench) {
    const served = await serve(bench, await agedHome(bench));
    const { claim: _yardstick, ...commands } = WRITE_COMMANDS;
    await compareWrites(bench, served, commands, (caseOf) => ({
      "waybill send, unsealing a key": caseOf(commands.send, sealedOwner(bench, served)),
    }));
  },
};
