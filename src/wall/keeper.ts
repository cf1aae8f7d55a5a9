// The process that holds one wall up. The sandbox library serves one wall to a process, and leaves placeholders in
// its working folder, so this runs in an empty one. It outlives a killed `waybill run`, to take the wall down.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { constants, openSync, readlinkSync, rmSync, watchFile } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Duplex, Readable } from "node:stream";
import { text } from "node:stream/consumers";
// The manager's own wrapping would put the proxy's password on the command line, open /tmp/claude for writing, and
// silently drop any rule whose path has a bracket in it.
import { wrapCommandWithSandboxLinux } from "@anthropic-ai/sandbox-runtime/dist/sandbox/linux-sandbox-utils.js";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime/dist/sandbox/sandbox-manager.js";
import { messageOf } from "../protocol/errors.ts";
import { guard } from "./guard.ts";
import { entryFor, isAllowed, localAddressesIn, readAllowedHosts } from "./hosts.ts";
import { CONTROL_FD, type Raise, type ToInside, type ToKeeper, type WallOutcome } from "./messages.ts";
import { shellWord } from "./paths.ts";
import type { WallPlan } from "./plan.ts";
import { exitCodeOf } from "./processes.ts";
import { mountsOf } from "./remount.ts";
import { sweep } from "./set-aside.ts";

const MOST_BLOCKED_HOSTS = 100;
const HOSTS_LOOK_MS = 100;
/** There is nothing to search for in an empty folder, so the person need not install ripgrep. */
const NO_SEARCH = { command: "true" };

const STARTER = join(__dirname, "inside.cjs");

const folder = process.cwd();
const blockedHosts = new Set<string>();
let plan: WallPlan | undefined;
let sandbox: ChildProcess | undefined;
let endGuard: (() => void) | undefined;
let ended: Promise<number> | undefined;

const allowedHosts = () => [
  ...(plan?.hosts ?? []),
  ...(plan?.allowedHostsFile ? readAllowedHosts(plan.allowedHostsFile) : []),
];
const tell = (message: ToInside) =>
  (sandbox?.stdio[CONTROL_FD] as Duplex | undefined)?.write(`${JSON.stringify(message)}\n`);

async function mayConnect({
  host,
  port = 443,
}: {
  host: string;
  port: number | undefined;
}): Promise<boolean> {
  if (isAllowed({ host, port }, allowedHosts())) return true;
  const entry = entryFor({ host, port });
  const isForge = plan?.probes.forges.some((forge) => entryFor(forge) === entry);
  if (!isForge && blockedHosts.size < MOST_BLOCKED_HOSTS) blockedHosts.add(entry);
  return false;
}

async function openDecoys() {
  const socket = join(folder, "decoy");
  const port = createServer((caller) => caller.destroy()).listen(0, "127.0.0.1");
  const unix = createServer((caller) => caller.destroy()).listen(socket);
  await Promise.all([once(port, "listening"), once(unix, "listening")]);
  return {
    port: (port.address() as AddressInfo).port,
    socket,
    pidNamespace: readlinkSync("/proc/self/ns/pid"),
  };
}

const wrap = (plan: WallPlan) =>
  wrapCommandWithSandboxLinux({
    command: `exec ${[process.execPath, STARTER].map(shellWord).join(" ")}`,
    needsNetworkRestriction: true,
    httpSocketPath: SandboxManager.getLinuxHttpSocketPath(),
    socksSocketPath: SandboxManager.getLinuxSocksSocketPath(),
    readConfig: { denyOnly: plan.hidden, allowWithinDeny: [...plan.readable, folder] },
    writeConfig: { allowOnly: plan.writable, denyWithinAllow: plan.readOnly },
    seccompConfig: { applyPath: plan.socketFilter },
    ripgrepConfig: NO_SEARCH,
    bwrapPath: plan.programs.bwrap,
    socatPath: plan.programs.socat,
  });

async function raise({ plan, terminal }: Raise): Promise<WallOutcome> {
  await proxyIsUp;
  const [wrapped, decoys] = await Promise.all([wrap(plan), openDecoys()]);
  const tty = terminal && openSync(terminal.path, constants.O_RDWR | constants.O_NOCTTY);
  const [input, output, errors] = [0, 1, 2].map((fd) => (terminal?.streams.includes(fd) ? tty : fd));
  const { NODE_EXTRA_CA_CERTS } = plan.brokerUrl?.startsWith("https:") ? plan.variables : {};
  sandbox = spawn("/bin/sh", ["-c", `exec ${wrapped}`], {
    env: { PATH: process.env.PATH, NODE_EXTRA_CA_CERTS },
    stdio: [input, output, "pipe", "pipe", errors],
  });
  ended = exitCodeOf(sandbox);
  const complaints = text(sandbox.stderr as Readable);
  const control = (sandbox.stdio[CONTROL_FD] as Duplex).on("error", () => {});
  const localAddresses = () => localAddressesIn(allowedHosts());
  const proxyLogin = `srt:${SandboxManager.getProxyAuthToken()}`;
  tell({ plan, hasTerminal: Boolean(terminal), proxyLogin, decoys, localAddresses: localAddresses() });
  if (plan.allowedHostsFile)
    watchFile(plan.allowedHostsFile, { interval: HOSTS_LOOK_MS }, () =>
      tell({ localAddresses: localAddresses() }),
    );

  // Only the first line is read: it is written before the command starts, so the agent has no say in it.
  const lines = createInterface({ input: control }).on("error", () => {});
  const first = await Promise.race([
    new Promise<string>((resolve) => lines.once("line", resolve)),
    complaints.then(() => {}),
  ]);
  lines.close();
  let endedBecause: string | undefined;
  if (first !== undefined && plan.record && plan.command.length > 0)
    endGuard = guard(plan, plan.record, mountsOf(plan.programs.bwrap, sandbox.pid ?? 0, STARTER), (cause) => {
      endedBecause ??= cause;
      sandbox?.kill("SIGKILL");
    });
  if (!endedBecause) tell({ isGuarded: true });
  const exitCode = await ended;
  endGuard?.();
  if (first === undefined) return { failure: (await complaints).trim() || `it ended with code ${exitCode}` };
  return { exitCode, findings: JSON.parse(first), blockedHosts: [...blockedHosts], endedBecause };
}

async function takeDown(): Promise<void> {
  sandbox?.kill("SIGKILL");
  await ended;
  try {
    // The run was killed, so the next one will report what this finds.
    if (plan?.record) sweep(plan.programs.git, plan.record);
  } finally {
    rmSync(folder, { recursive: true, force: true });
    // This group holds the library's relays too.
    process.kill(0, "SIGKILL");
  }
}

const proxyIsUp = SandboxManager.initialize(
  {
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { denyRead: [], allowWrite: [], denyWrite: [] },
    ripgrep: NO_SEARCH,
  },
  mayConnect,
);
// A failure is reported once there is a plan to fail.
proxyIsUp.catch(() => {});

process.on("message", async (message: ToKeeper) => {
  if ("signal" in message) return void (sandbox ? tell(message) : takeDown());
  plan = message.plan;
  const outcome = await raise(message).catch((error): WallOutcome => ({ failure: messageOf(error) }));
  if (process.connected) process.send?.(outcome);
});
process.on("disconnect", takeDown);
if (!process.connected) void takeDown();
