// Run inside the wall, before the command: each probe tries what a wayward agent would.
import { accessSync, constants, readlinkSync, statSync } from "node:fs";
import type { Socket } from "node:net";
import { type Address, addressOf, entryFor } from "./hosts.ts";
import type { Begin } from "./messages.ts";
import type { WallFinding } from "./options.ts";
import { dial, type Tunnels } from "./tunnels.ts";

const STRONGER = "Give the agent a user of its own: waybill service install.";

function succeeds(attempt: () => unknown): boolean {
  try {
    return attempt() !== false;
  } catch {
    return false;
  }
}

const connects = (attempt: Promise<Socket>) =>
  attempt.then(
    (socket) => Boolean(socket.destroy()),
    () => false,
  );

/** `reached` lists what got through, if anything did. */
function finding(act: string, reached: boolean | string[], fix = STRONGER): WallFinding {
  const names = typeof reached === "boolean" ? [] : reached;
  if (reached !== true && names.length === 0)
    return { topic: "wall", state: "closed", detail: `The agent cannot ${act}.` };
  const detail = `The agent can ${act}${names.length > 0 ? `: ${names.join(", ")}` : ""}.`;
  return { topic: "wall", state: "open", detail, fix };
}

/** Quick enough for every start. */
export async function probeIsolation({ plan: { probes }, decoys }: Begin): Promise<WallFinding[]> {
  const readable = probes.secrets.filter(({ path, dev, ino }) =>
    succeeds(() => {
      accessSync(path, constants.R_OK);
      return statSync(path).dev === dev && statSync(path).ino === ino;
    }),
  );
  const onDecoys = {
    process: finding("see your other processes", readlinkSync("/proc/self/ns/pid") === decoys.pidNamespace),
    port: finding(
      "reach local ports that you have not allowed",
      await connects(dial(decoys.port, "127.0.0.1")),
    ),
    socket: finding(
      "reach Unix sockets, such as an SSH agent's or Docker's",
      await connects(dial(decoys.socket)),
    ),
  };
  return [
    finding(
      "read Waybill's home, your home folder or your credentials",
      readable.map(({ path }) => path),
    ),
    finding(
      "change git's config and hooks",
      probes.readOnly.filter((path) => succeeds(() => accessSync(path, constants.W_OK))),
    ),
    ...probes.decoys.map((name) => onDecoys[name]),
  ];
}

/** These ask the proxy, so they are left to `probeWall`. */
export async function probeNetwork({ plan }: Begin, tunnels: Tunnels): Promise<WallFinding[]> {
  const reached: string[] = [];
  for (const forge of plan.probes.forges) {
    const status = await tunnels.open(forge).then(
      (socket) => void socket.destroy(),
      (error: { status?: string }) => error.status,
    );
    if (status !== "403") reached.push(entryFor(forge));
  }
  const broker: WallFinding = (await connects(tunnels.open(addressOf(plan.brokerUrl ?? "") as Address)))
    ? { topic: "wall", state: "closed", detail: "The agent reaches the broker." }
    : {
        topic: "wall",
        state: "unchecked",
        detail: `No broker answers at ${plan.brokerUrl}.`,
        fix: "Run waybill serve.",
      };
  return [finding("reach the forge", reached, "Take it out with waybill allow --remove HOST."), broker];
}
