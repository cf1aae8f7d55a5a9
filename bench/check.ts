import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { check, loadRegistry } from "../src/index.ts";
import type { Bench, Suite } from "./frame.ts";
import {
  expectDecision,
  interleave,
  speedRatio,
  timeEach,
  timeOnce,
  timeRatio,
  yardstickV,
} from "./measure.ts";
import { standalone } from "./packets.ts";
import { memoryOf, node, waybill, waybillWithPeak } from "./processes.ts";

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
  bench.report({ name: "V: node:crypto verifies Ed25519 over 1.5 KB", timing: v });
  bench.report({
    name: `check a packet of ${packets(1)[0]?.length} bytes, parsing included`,
    timing: checks,
    peakMb: memoryOf().peakMb,
    value: speedRatio(checks, v),
    unit: "V",
    atLeast: 0.5,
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
  bench.report({ name: "node -e 0", timing: bare });
  bench.report({
    name: "waybill check, as a process",
    timing: command,
    peakMb: (await waybillWithPeak(withNewPacket(), { cwd })).peakMb,
    value: timeRatio(command, bare),
    unit: "× node -e 0",
    atMost: 1.6,
  });
}

export const suite: Suite = {
  ignoresStore: true,
  async run(bench) {
    // First, while this process is small: a large one is slow to spawn from, which would flatter the ratio.
    await asProcess(bench);
    await inProcess(bench);
  },
};
