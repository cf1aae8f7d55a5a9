import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { check, loadRegistry } from "../../src/index.ts";
import type { Bench } from "../support/bench.ts";
import {
  durationOf,
  expectDecision,
  interleave,
  rateOf,
  speedRatio,
  timeEach,
  timeOnce,
  timeRatio,
  yardstickV,
} from "../support/measure.ts";
import { standalone } from "../support/packets.ts";
import { node, waybill } from "../support/processes.ts";

async function inProcess(bench: Bench): Promise<void> {
  const { registry, workspace, packets } = standalone(bench);
  const options = { registry: loadRegistry(registry), workspace };
  const { v, checks } = await interleave(
    {
      v: yardstickV(bench.seeded),
      checks: () =>
        timeEach(packets(bench.upTo(1500)), (packet) => expectDecision(check(packet, options), "ACCEPT")),
    },
    9,
  );
  bench.report({
    name: "Check in process",
    measured: `${rateOf(checks)}; V ${rateOf(v)}`,
    result: { value: speedRatio(checks, v), unit: "V", atLeast: 0.48 },
  });
}

async function asProcess(bench: Bench): Promise<void> {
  const { registry, workspace: cwd, packets } = standalone(bench);
  writeFileSync(join(cwd, "registry.json"), registry);
  function withNewPacket(): string[] {
    writeFileSync(join(cwd, "packet.json"), Buffer.concat(packets(1)));
    return ["check", "packet.json", "--registry", "registry.json", "--workspace", "."];
  }
  const { bare, command } = await interleave(
    {
      bare: () => timeOnce(() => node(["-e", "0"], { cwd })),
      command() {
        const args = withNewPacket();
        return timeOnce(() => waybill(args, { cwd }));
      },
    },
    bench.upTo(41),
  );
  const atMost = Number.parseInt(process.versions.node, 10) >= 24 ? 1.6 : 1.9;
  bench.report({
    name: "`waybill check` as a process",
    measured: durationOf(command),
    result: { value: timeRatio(command, bare), unit: "× `node -e 0`", atMost },
  });
}

export async function checks(bench: Bench): Promise<void> {
  // First, while this process is small: a large one is slow to spawn from, which would flatter the ratio.
  await asProcess(bench);
  await inProcess(bench);
}
