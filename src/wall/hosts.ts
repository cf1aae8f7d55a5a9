import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { isLoopback } from "../node/loopback.ts";
import { WaybillError } from "../protocol/errors.ts";
import { textIfAny } from "./paths.ts";

/** Where the sandbox library listens inside the wall. */
export const PROXY_PORT = 3128;
const SOCKS_PORT = 1080;
const WEB_PORTS = [80, 443];
const HOST_AND_PORT = /^((?:\*\.)?[\w-]+(?:\.[\w-]+)*|\[[\da-f:]+\])(?::(\d{1,5}))?$/;

export interface Address {
  host: string;
  port: number;
}

/** One spelling for each host, so that `localhost` and `127.0.0.1` are allowed together. */
function spellingOf(host: string): string {
  const name = host.toLowerCase().replace(/\.$/, "");
  if (["127.0.0.1", "::1", "[::1]"].includes(name)) return "localhost";
  return name.includes(":") && !name.startsWith("[") ? `[${name}]` : name;
}

/** An address as a line of the allowed hosts. A host with no port means the web's two. */
export function entryFor({ host, port }: Address): string {
  const name = spellingOf(host);
  return WEB_PORTS.includes(port) && !isLoopback(name) ? name : `${name}:${port}`;
}

/** The web address of a URL. For ssh, which has none, that is the host's usual one. */
export function addressOf(url: string): Address | undefined {
  const parsed = URL.parse(url.replace(/^(?:[^@/]+@)?([^:/]+):(?!\/\/)/, "ssh://$1/"));
  if (!parsed?.hostname) return undefined;
  const port = parsed.protocol.startsWith("http") && Number(parsed.port);
  return { host: parsed.hostname, port: port || (parsed.protocol === "http:" ? 80 : 443) };
}

export const entriesFor = (urls: readonly string[]) =>
  urls.flatMap((url) => addressOf(url) ?? []).map(entryFor);

function parseEntry(entry: string): { host: string; ports: number[] } | undefined {
  const [, host, port] = HOST_AND_PORT.exec(entry.toLowerCase()) ?? [];
  if (host === undefined || Number(port) === 0 || Number(port) > 65535) return undefined;
  return { host: spellingOf(host), ports: port === undefined ? WEB_PORTS : [Number(port)] };
}

export function isAllowed({ host, port }: Address, entries: readonly string[]): boolean {
  const name = spellingOf(host);
  return entries
    .flatMap((entry) => parseEntry(entry) ?? [])
    .filter(({ ports }) => ports.includes(port))
    .some(({ host }) => (host.startsWith("*.") ? name.endsWith(host.slice(1)) : name === host));
}

/** The entries that are this machine, which programs inside reach with no proxy. */
export const localAddressesIn = (entries: readonly string[]): Address[] =>
  entries
    .flatMap((entry) => parseEntry(entry) ?? [])
    .filter(({ host }) => isLoopback(host))
    .flatMap(({ host, ports }) => ports.map((port) => ({ host, port })));

const entryIn = (line: string) => line.replace(/#.*/, "").trim();

export const readAllowedHosts = (file: string) =>
  (textIfAny(file) ?? "")
    .split(/[\r\n]/)
    .map(entryIn)
    .filter(Boolean);

export function assertHostEntry(entry: string): void {
  const parsed = parseEntry(entry);
  if (!parsed) {
    const forms = "example.com, *.example.com or localhost:5432";
    throw new WaybillError("bad_option", `${entry} is not a host; write it like ${forms}`);
  }
  const cannotListen = (port: number) => port < 1024 || port === PROXY_PORT || port === SOCKS_PORT;
  if (isLoopback(parsed.host) && parsed.ports.some(cannotListen)) {
    const ports = `a port from 1024 up, other than ${SOCKS_PORT} and ${PROXY_PORT}`;
    throw new WaybillError("bad_option", `a local service needs ${ports}, as in localhost:5432`);
  }
}

/** Adds HOST, *.DOMAIN or HOST:PORT to the allowed hosts. Gives false if it was there already. */
export function allowHost(file: string, entry: string): boolean {
  assertHostEntry(entry);
  if (readAllowedHosts(file).includes(entry.toLowerCase())) return false;
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const endsInMidLine = /[^\n]$/.test(textIfAny(file) ?? "");
  appendFileSync(file, `${endsInMidLine ? "\n" : ""}${entry.toLowerCase()}\n`, { mode: 0o600 });
  return true;
}

/** Gives false if it was not there. The file's other lines stay as they are. */
export function disallowHost(file: string, entry: string): boolean {
  const lines = (textIfAny(file) ?? "").split("\n");
  const others = lines.filter((line) => entryIn(line).toLowerCase() !== entry.toLowerCase());
  if (others.length === lines.length) return false;
  writeFileSync(file, others.join("\n"));
  return true;
}

/** The entries that would let the agent reach the host of one of these repositories. */
export const entriesOpening = (urls: readonly string[], entries: readonly string[]) =>
  entries.filter((entry) =>
    urls.flatMap((url) => addressOf(url) ?? []).some((forge) => isAllowed(forge, [entry])),
  );
