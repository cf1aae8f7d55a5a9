// The wall: the sandbox that an agent runs in, in the person's own checkout and as their own user.
// It fails closed. Both functions throw a WaybillError whose message names the mend, and then nothing has started:
// `wall_unavailable` if this machine cannot raise the wall, and `wall_refused` if the checkout or a probe is at fault.
import { WaybillError } from "../protocol/errors.ts";
import type { RunOptions, RunResult, WallFinding, WallOptions } from "./options.ts";
import { chooseSite, planWall } from "./plan.ts";
import { Wall } from "./raise.ts";
import { closeRecord } from "./set-aside.ts";
import type { CheckoutSurvey } from "./survey.ts";

export { allowHost, disallowHost, entriesOpening, readAllowedHosts } from "./hosts.ts";
export type * from "./options.ts";
export { missingPrograms } from "./programs.ts";
export { type CheckoutSurvey, findCheckout, surveyCheckout } from "./survey.ts";

async function behindWall(options: RunOptions, early?: Wall) {
  const site = chooseSite(options);
  const wall =
    early ?? new Wall(site.programs, { hasCommand: options.command.length > 0, onPipes: options.onPipes });
  const run = async () => {
    const { plan, start } = await planWall(options, site);
    options.onStart?.(start);
    return { ...(await wall.raise(plan)), record: plan.record, earlier: start.setAside };
  };
  const { record, ...outcome } = await run().finally(() => wall.takeDown());
  return { ...outcome, setAside: closeRecord(site.programs.git, record) };
}

/** For `runBehindWall`, so that the sandbox library loads while the caller asks the broker. The caller takes it down. */
export const beginWall = ({ programs }: CheckoutSurvey) => new Wall(programs, { hasCommand: true });

/** Runs a command to its end, on this process's standard streams. Signals to this process are passed on to it. */
export async function runBehindWall(options: RunOptions, early?: Wall): Promise<RunResult> {
  if (options.command.length === 0) throw new WaybillError("bad_option", "there is no command to run");
  const { exitCode, blockedHosts, setAside, findings, endedBecause } = await behindWall(options, early);
  const open = findings.find(({ state }) => state === "open");
  if (open) throw new WaybillError("wall_refused", `the wall does not hold here. ${open.detail} ${open.fix}`);
  return { exitCode, blockedHosts, setAside, endedBecause };
}

/** Raises the plain wall with no command, and gives what was found from inside it. */
export async function probeWall(options: WallOptions): Promise<WallFinding[]> {
  const { findings, earlier } = await behindWall({ ...options, command: [], onStart: undefined });
  const moved = earlier.map(({ path, movedTo }): WallFinding => {
    return {
      topic: "wall",
      state: "closed",
      detail: `An earlier run left ${path}, which is now ${movedTo}.`,
    };
  });
  return [...findings, ...moved];
}
