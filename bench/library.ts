// What follows a claim when there is no broker, in the library and with `waybill check`.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadRegistry, openLedger } from "../src/index.ts";
import { BARE_NODE, type Case, commandCase, compareWith } from "./cases.ts";
import { MANY } from "./claiming.ts";
import { storeDatabase } from "./databases.ts";
import { type Bench, counted, type Suite } from "./frame.ts";
import { expectDecision, timeEach } from "./measure.ts";
import { standalone } from "./packets.ts";
import { memoryOf, waybill } from "./processes.ts";

interface Held {
  packet: Buffer;
  key: string;
  claimToken: string;
}

const action = "push";
const peakMb = () => memoryOf().peakMb;

async function inProcess(bench: Bench, count: number): Promise<void> {
  const location = (await storeDatabase(bench)) ?? join(bench.folder("library"), "claims.db");
  const { registry, workspace, packets } = standalone(bench);
  const options = { registry: loadRegistry(registry), workspace };
  const ledger = await openLedger(location, { signingKey: bench.seeded.key("ledger") });
  bench.defer(() => ledger.close());
  async function claim(packet: Buffer): Promise<Held> {
    const verdict = await ledger.claim(packet, options);
    if (verdict.decision === "REJECT" || !verdict.claim)
      throw new Error(`not claimed: ${JSON.stringify(verdict)}`);
    return {
      packet,
      key: JSON.parse(String(packet)).handoff.idempotency_key,
      claimToken: verdict.claim.token,
    };
  }
  for (let held = 0; held < count; held += MANY) await Promise.all(packets(MANY).map(claim));
  const lap = bench.upTo(50);
  async function interrupted(held: Held) {
    await ledger
      .fenced(held.packet, { ...held, action }, () => Promise.reject(new Error("lost")))
      .catch(String);
  }
  const step = (
    decision: string,
    take: (held: Held) => Promise<object>,
    before?: typeof interrupted,
  ): Case => ({
    peakMb,
    async lap() {
      const all = await Promise.all(packets(lap).map(claim));
      if (before) await Promise.all(all.map(before));
      return timeEach(all, async (held) => expectDecision(await take(held), decision));
    },
  });
  const how = `library, ${counted(count)} claims held`;
  await compareWith(
    bench,
    {
      name: `claim, ${how}`,
      unit: "a claim",
      peakMb,
      lap: () =>
        timeEach(packets(lap), (packet) =>
          ledger.claim(packet, options).then((verdict) => expectDecision(verdict, "ACCEPT")),
        ),
    },
    {
      [`complete, ${how}`]: step("COMPLETED", (held) => ledger.complete(held.packet, held)),
      [`release, ${how}`]: step("RELEASED", ({ packet }) => ledger.release(packet, { force: true })),
      [`a fenced effect, ${how}`]: step("EXECUTED", (held) =>
        ledger.fenced(held.packet, { ...held, action }, () => {}),
      ),
      [`reconcile, ${how}`]: step(
        "RECONCILED",
        ({ key }) => ledger.reconcile(key, action, "executed"),
        interrupted,
      ),
    },
  );
}

async function asProcess(bench: Bench, kind: string, ledger: string): Promise<void> {
  const { registry, workspace: cwd, packets } = standalone(bench);
  writeFileSync(join(cwd, "registry.json"), registry);
  const check = ["check", "packet.json", "--ledger", ledger];
  function claiming() {
    writeFileSync(join(cwd, "packet.json"), Buffer.concat(packets(1)));
    return { args: [...check, "--registry", "registry.json", "--workspace", "."], cwd, says: /"ACCEPT"/ };
  }
  const afterClaim = (says: RegExp, flags: (token: string) => string[]) =>
    commandCase(async () => {
      const first = claiming();
      const { claim } = JSON.parse((await waybill(first.args, first)).stdout);
      return { args: [...check, ...flags(claim.token)], cwd, says };
    });
  await compareWith(
    bench,
    BARE_NODE,
    {
      [`waybill check --ledger, ${kind}`]: commandCase(claiming),
      [`waybill check --complete, ${kind}`]: afterClaim(/"COMPLETED"/, (token) => [
        "--complete",
        "--claim-token",
        token,
      ]),
      [`waybill check --release, ${kind}`]: afterClaim(/"RELEASED"/, () => ["--release", "--force"]),
    },
    bench.upTo(5),
  );
}

export const suite: Suite = {
  async run(bench) {
    // First, while this process is small: a large one is slow to spawn from, which would flatter the ratio.
    await asProcess(bench, bench.store, (await storeDatabase(bench)) ?? "claims.db");
    await asProcess(bench, "JSON", "claims.json");
    await inProcess(bench, bench.scaled(10_000));
  },
};
