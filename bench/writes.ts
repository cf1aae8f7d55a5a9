import type { EndpointName, InputOf, OutputOf } from "../src/api/endpoints.ts";
import { Client } from "../src/client/index.ts";
import { writeJson } from "../src/node/files.ts";
import { isSealed, sealKey } from "../src/node/key-file.ts";
import type { Bench, Suite } from "./frame.ts";
import { makeHome, type Served, serve } from "./home.ts";
import { type Contender, expectDecision, interleave, type Lap, timeOnce, timeRatio } from "./measure.ts";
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

/** Runs one write, and gives its milliseconds. */
type Way = (command: WriteCommand, write: Write, folder: string) => Promise<number>;

function overHttp({ identities, url }: Served): Way {
  const clients = {
    owner: new TimedClient(identities.owner, { url }),
    builder: new TimedClient(identities.builder, { url }),
  };
  return async ({ who, endpoint }, { call }) => {
    expectDecision(await call(clients[who]), ...DONE);
    return clients[who].took.get(endpoint) ?? Number.NaN;
  };
}

function asCommand(served: Served, env: NodeJS.ProcessEnv = {}): Way {
  return async ({ who }, { args }, cwd) => {
    const run = async () =>
      expectDecision(
        JSON.parse((await served.command(who, [...args, "--json"], { cwd, env })).stdout),
        ...DONE,
      );
    return (await timeOnce(run)).ms;
  };
}

/** The owner as a person usually is, with a passphrase that is slow to try on purpose. */
function withSealedKey(bench: Bench, served: Served): Way {
  const { owner } = served.identities;
  const [file, passphrase] = [`${bench.folder("sealed")}/owner.json`, bench.seeded.hex(24)];
  writeJson(file, { ...owner, key: isSealed(owner.key) ? owner.key : sealKey(owner.key, passphrase) });
  return asCommand(served, { WAYBILL_IDENTITY: file, WAYBILL_PASSPHRASE: passphrase });
}

export const suite: Suite = {
  async run(bench) {
    const served = await serve(bench, await makeHome(bench));
    const lapsOf = (command: WriteCommand, way: Way, count: number) => async (): Promise<Lap> => {
      const latencies: number[] = [];
      while (latencies.length < count) {
        const scene = newScene(bench, served);
        const write = await command.prepare(scene);
        latencies.push(await way(command, write, scene.folder));
        await write.undo?.();
      }
      return { count, latencies, ms: latencies.reduce((sum, ms) => sum + ms) };
    };

    async function compare(
      label: (name: string) => string,
      way: Way,
      count: number,
      rounds: number,
      unjudged: Record<string, Contender> = {},
    ) {
      const contenders = Object.entries(WRITE_COMMANDS).map(([name, command]) => [
        name,
        lapsOf(command, way, count),
      ]);
      const all: Record<"claim", Contender> = { ...Object.fromEntries(contenders), ...unjudged };
      const { claim, ...others } = await interleave(all, rounds);
      bench.report({ name: label("claim"), timing: claim });
      for (const [name, timing] of Object.entries<typeof claim>(others)) {
        const target = name in unjudged ? {} : { atMost: 2 };
        bench.report({
          name: label(name),
          timing,
          value: timeRatio(timing, claim),
          unit: "× a claim",
          ...target,
        });
      }
    }
    await compare((name) => `${name}, over HTTP`, overHttp(served), bench.upTo(8), bench.upTo(9));
    await compare((name) => `waybill ${name}`, asCommand(served), 1, bench.upTo(7), {
      "send, unsealing a key": lapsOf(WRITE_COMMANDS.send, withSealedKey(bench, served), 1),
    });
  },
};
