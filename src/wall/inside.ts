// The first program inside the wall. It probes the wall, fills the private home, and starts the command. Its orders
// come over a pipe, so no token is on a command line. It has no more rights than the command.
import { spawn } from "node:child_process";
import { lstatSync, mkdirSync, symlinkSync, writeFileSync, writeSync } from "node:fs";
import { Socket } from "node:net";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { isLoopback } from "../node/loopback.ts";
import { messageOf } from "../protocol/errors.ts";
import { PROXY_PORT } from "./hosts.ts";
import { keepFiles } from "./keep-files.ts";
import { type Begin, COMMANDS_STDERR_FD, CONTROL_FD, type ToInside } from "./messages.ts";
import { FINDINGS_FILE, isWithinAny } from "./paths.ts";
import type { WallPlan } from "./plan.ts";
import { probeIsolation, probeNetwork } from "./probes.ts";
import { exitCodeOf, signalGroup } from "./processes.ts";
import { Tunnels, untilProxyListens } from "./tunnels.ts";

function furnish({ files, scripts, links, writable }: WallPlan): void {
  const prepare = (path: string) => {
    mkdirSync(dirname(path), { recursive: true });
    return path;
  };
  for (const [path, target] of Object.entries(links).sort()) {
    if (lstatSync(path, { throwIfNoEntry: false })) continue;
    if (isWithinAny(target, writable) && !lstatSync(target, { throwIfNoEntry: false }))
      mkdirSync(target, { recursive: true });
    symlinkSync(target, prepare(path));
  }
  for (const [path, text] of Object.entries(files)) writeFileSync(prepare(path), text, { mode: 0o600 });
  for (const [path, text] of Object.entries(scripts)) writeFileSync(prepare(path), text, { mode: 0o700 });
}

function proxyVariables(login: string): Record<string, string> {
  const proxy = `http://${login}@127.0.0.1:${PROXY_PORT}`;
  const named = {
    HTTP_PROXY: proxy,
    HTTPS_PROXY: proxy,
    ALL_PROXY: proxy,
    NO_PROXY: "localhost,127.0.0.1,::1",
  };
  const inLowerCase = Object.entries(named).map(([name, value]) => [name.toLowerCase(), value]);
  return { ...named, ...Object.fromEntries(inLowerCase) };
}

async function main(): Promise<number> {
  const control = new Socket({ fd: CONTROL_FD });
  const lines = createInterface({ input: control })[Symbol.asyncIterator]();
  const begin: Begin = JSON.parse((await lines.next()).value);
  const { plan } = begin;
  const tunnels = new Tunnels(begin.proxyLogin);
  const findings = await probeIsolation(begin);
  await untilProxyListens();
  if (plan.command.length === 0) findings.push(...(await probeNetwork(begin, tunnels)));
  const report = () => new Promise((resolve) => control.write(`${JSON.stringify(findings)}\n`, resolve));
  if (plan.command.length === 0 || findings.some(({ state }) => state === "open"))
    return report().then(() => 0);

  if (FINDINGS_FILE in plan.files) plan.files[FINDINGS_FILE] = JSON.stringify(findings);
  furnish(plan);
  const keepOnceMore = keepFiles(plan.keptFiles ?? []);
  await tunnels.forward(begin.localAddresses);
  const env = { ...plan.variables, ...proxyVariables(begin.proxyLogin) };
  if (plan.brokerUrl !== undefined) {
    const { protocol, hostname } = new URL(plan.brokerUrl);
    if (protocol !== "http:" || !isLoopback(hostname)) env.WAYBILL_URL = await tunnels.relay(plan.brokerUrl);
  }
  await report();
  const early: ToInside[] = [];
  while (!early.some((message) => "isGuarded" in message)) early.push(JSON.parse((await lines.next()).value));

  // The terminal belongs to no session yet. Taking it gives the command /dev/tty, Ctrl-C and word of a resize.
  const taking = begin.hasTerminal ? [plan.programs.setsid, "--ctty"] : [];
  const [program, ...args] = [...taking, "/bin/sh", "-c", 'exec "$@"', "waybill", ...plan.command];
  const stdio = [0, 1, COMMANDS_STDERR_FD];
  const command = spawn(program as string, args, { cwd: plan.cwd, env, stdio, detached: !begin.hasTerminal });
  const obey = async (message: ToInside) => {
    if ("signal" in message) signalGroup(command, message.signal);
    else if ("localAddresses" in message) await tunnels.forward(message.localAddresses);
  };
  const listen = async () => {
    for (const message of early) await obey(message);
    for await (const line of lines) await obey(JSON.parse(line));
  };
  void listen();
  return exitCodeOf(command).finally(keepOnceMore);
}

main().then(process.exit, (error) => {
  writeSync(2, `${messageOf(error)}\n`);
  process.exit(1);
});
