import { setTimeout as sleep } from "node:timers/promises";
import type { Bench } from "../support/bench.ts";
import { openScene } from "./scene.ts";

/** What the machine alone adds to every other row of this group. */
export async function idleBroker(bench: Bench): Promise<void> {
  await (await openScene(bench)).watch("No other work for 3 s", () => sleep(3000));
}
