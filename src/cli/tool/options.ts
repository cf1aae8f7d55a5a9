// From the words of `waybill tool add` or `update` to a server's settings and its secrets.
import { randomUUID } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { delimiter, isAbsolute, resolve } from "node:path";
import type { Command } from "commander";
import { pathsIn } from "../../broker/home/tools.ts";
import { hasParameter } from "../../connectors/tool/command-line.ts";
import { SECRET_IN_HEADER, type Secrets, type ServerSettings } from "../../connectors/tool/settings.ts";
import { readText } from "../../node/files.ts";
import { isLoopback } from "../../node/loopback.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { distinct, own } from "../../protocol/values.ts";
import { assertHostEntry } from "../../wall/hosts.ts";
import { checkoutAround } from "../../wall/operators-files.ts";
import { isFolder, realOf } from "../../wall/paths.ts";
import { findProgram } from "../../wall/programs.ts";
import { whyNeverGiven, whyNotPlainData } from "../../wall/tool-folders.ts";
import { collect } from "../arguments.ts";
import { readEnvFile } from "./env-file.ts";

export interface ToolServerOptions {
  url?: string;
  command?: boolean;
  description?: string;
  envFile?: string;
  credentialFile?: string;
  header?: string[];
  set?: string[];
  allowHost?: string[];
  allowRead?: string[];
  allowWrite?: string[];
  read?: string[];
  write?: string[];
  agent?: string[];
  approver?: string[];
  timeout?: string;
  yes?: boolean;
}

export const addServerOptions = (command: Command) =>
  command
    .option("--url <url>", "the address of an MCP server that speaks HTTP")
    .option("--command", "the words after -- are a command, with {name} or {name:type} for each parameter")
    .option("--description <text>", "with --command: what agents are told that it does")
    .option("--env-file <file>", "a file with its secrets, as NAME=value lines; the broker keeps a copy")
    .option("--credential-file <file>", "with --url: a file with its bearer token")
    .option(
      "--header <name: value>",
      "with --url: an HTTP header, in which {NAME} stands for a secret from --env-file; can be repeated",
      collect,
    )
    .option(
      "--set <name=value>",
      "an environment variable for it that is not secret; can be repeated",
      collect,
    )
    .option("--allow-host <host>", "a host that it may reach; can be repeated", collect)
    .option("--allow-read <path>", "a file or folder that it may read; can be repeated", collect)
    .option("--allow-write <path>", "a file or folder that it may change; can be repeated", collect)
    .option(
      "--read <tool>",
      "a tool that changes nothing, and so needs no approval; can be repeated",
      collect,
    )
    .option("--agent <name>", "who may call it; can be repeated (default: every agent)", collect)
    .option("--approver <name>", "who approves its calls; can be repeated (default: as policy says)", collect)
    .option("--timeout <duration>", "how long a call may take (default: 1m, and 10m for a command)")
    .option("--yes", "ask no questions");

const badOption = (message: string) => new WaybillError("bad_option", message);
const BEARER = { authorization: "Bearer {TOKEN}" };

/** Undefined if the options name no file of secrets. */
export function readSecrets({
  envFile,
  credentialFile,
}: ToolServerOptions): { secrets: Secrets; sources: string[] } | undefined {
  const files = [envFile, credentialFile].filter((file) => file !== undefined);
  if (files.length === 0) return undefined;
  for (const file of files) {
    const checkout = checkoutAround(resolve(file));
    if (checkout)
      throw badOption(`${file} is in the checkout ${checkout}, where an agent can read it; move it out`);
  }
  const token = credentialFile && readText(credentialFile, "the credential").trim();
  if (token !== undefined && !/^[ -~]+$/.test(token))
    throw badOption(`${credentialFile} must hold a token, on one line`);
  const secrets = { ...(envFile && readEnvFile(envFile)), ...(token && { TOKEN: token }) };
  return { secrets, sources: files.filter((file) => statSync(file).isFile()).map(realOf) };
}

function pairsIn(texts: string[] | undefined, shape: RegExp, fault: string) {
  const pairs = texts?.map((text) => shape.exec(text)?.slice(1) ?? []);
  if (pairs?.some(({ length }) => length === 0)) throw badOption(fault);
  return pairs && (Object.fromEntries(pairs) as Record<string, string>);
}

function headersFor(options: ToolServerOptions, secrets: Secrets, before: ServerSettings | undefined) {
  const given = pairsIn(options.header, /^([\w-]+):\s*([ -~]+)$/, "--header takes 'Name: value'");
  const named = Object.entries(given ?? before?.headers ?? {}).map(([name, value]) => [
    name.toLowerCase(),
    value,
  ]);
  const [only, ...others] = Object.keys(secrets);
  const usual = options.credentialFile
    ? BEARER
    : named.length === 0 && only && others.length === 0 && { authorization: `Bearer {${only}}` };
  const headers: Record<string, string> = {
    ...usual,
    ...Object.fromEntries(named),
    ...(options.credentialFile && !given && BEARER),
  };
  const used = Object.values(headers).flatMap((value) =>
    [...value.matchAll(SECRET_IN_HEADER)].map(([, name = ""]) => name),
  );
  const lacking = used.find((name) => !own(secrets, name));
  if (lacking) throw badOption(`a header names {${lacking}}, and --env-file gives no such secret`);
  const bare = Object.keys(headers).find(
    (name) => /authorization|key|token|secret|cookie/.test(name) && !headers[name]?.includes("{"),
  );
  if (bare) throw badOption(`put the secret of ${bare} in --env-file, and name it in the header as '{NAME}'`);
  if (only && used.length === 0)
    throw badOption("say where its secrets go, as in --header 'X-Api-Key: {NAME}'");
  return headers;
}

function urlFor(text: string): string {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol))
    throw badOption("--url takes an address such as https://example.com/mcp");
  if (url.username || url.password)
    throw badOption("give the login of --url with --credential-file or --header");
  if (url.protocol === "http:" && !isLoopback(url.hostname) && !process.env.WAYBILL_PRIVATE_NETWORK)
    throw badOption(
      `calls would cross the network in the clear to ${url.host}; use https://, or set WAYBILL_PRIVATE_NETWORK=1`,
    );
  return url.href;
}

/** It runs in a folder of its own, so what was named from this one gets its whole path. */
function anchored([program = "", ...words]: string[], searchPath: string[]): string[] {
  const isFile = (path: string) => existsSync(path) && !isFolder(path);
  const found = program.includes("/")
    ? findProgram(resolve(program), ["/"])
    : findProgram(program, searchPath);
  if (!found && !hasParameter(program)) throw badOption(`there is no program ${program} that can be run`);
  const isPath = (word: string) =>
    existsSync(word) && (/^\.|\//.test(word) || (word.includes(".") && isFile(word)));
  return [
    found ?? program,
    ...words.map((word) => (isPath(word) && !isAbsolute(word) ? resolve(word) : word)),
  ];
}

function existing(paths: string[] | undefined): string[] | undefined {
  const missing = paths?.find((path) => !existsSync(path));
  if (missing !== undefined) throw badOption(`there is no ${missing}; make it first`);
  return paths?.map((path) => resolve(path));
}

function programSettings(words: string[], options: ToolServerOptions, before: ServerSettings | undefined) {
  const personsPath = (process.env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  const isNew = words.length > 0;
  const command = isNew ? anchored(words, personsPath) : (before?.command ?? []);
  const given = (kept: string[] | undefined) =>
    isNew ? kept?.filter((path) => !pathsIn(before?.command ?? []).includes(path)) : kept;
  const readable = existing(options.allowRead) ?? given(before?.readable) ?? [];
  const writable = existing(options.allowWrite) ?? given(before?.writable) ?? [];
  // What its arguments name is meant for it: a file to read, and a folder to work in.
  const named = pathsIn(command).filter(
    (path) =>
      existsSync(path) && !/^\/(dev|proc|sys)\//.test(path) && ![...readable, ...writable].includes(path),
  );
  const onlyReads = options.command && options.read !== undefined;
  for (const folder of named.filter((path) => isFolder(path) && !whyNeverGiven(path, "read", []))) {
    const cause = (!onlyReads || checkoutAround(folder)) && whyNotPlainData(folder);
    if (cause)
      throw badOption(
        `${folder} ${cause}. Add --allow-read for it, or --allow-write if nothing is run from it and agents may change it`,
      );
  }
  const isWorkedIn = (path: string) => isFolder(path) && !onlyReads;
  for (const host of options.allowHost ?? []) assertHostEntry(host);
  return {
    command,
    search_path: isNew
      ? distinct(personsPath).filter((folder) => !checkoutAround(folder))
      : before?.search_path,
    variables: {
      ...before?.variables,
      ...pairsIn(options.set, /^([A-Za-z_]\w*)=(.*)$/s, "--set takes NAME=VALUE"),
    },
    hosts: options.allowHost ?? before?.hosts,
    readable: [...readable, ...named.filter((path) => !isWorkedIn(path))],
    writable: [...writable, ...named.filter(isWorkedIn)],
  };
}

const ONLY_FOR = {
  http: ["credentialFile", "header"],
  program: ["set", "allowHost", "allowRead", "allowWrite", "command"],
} as const;

/** What the options leave unsaid stays as it was `before`. Its tools are still to be listed. */
export function settingsFrom(
  words: string[],
  options: ToolServerOptions,
  secrets: Secrets,
  before?: ServerSettings,
): ServerSettings {
  if (options.url !== undefined ? words.length > 0 : words.length === 0 && !before)
    throw badOption("give either --url, or the program and its arguments after --");
  const asProgram = options.command || before?.kind === "command" ? "command" : "stdio";
  const kind =
    options.url !== undefined ? "http" : words.length > 0 ? asProgram : (before?.kind ?? asProgram);
  const stray = ONLY_FOR[kind === "http" ? "program" : "http"].find((name) => options[name] !== undefined);
  const flag = stray?.replace(/[A-Z]/, (letter) => `-${letter.toLowerCase()}`);
  if (flag) throw badOption(`--${flag} ${kind === "http" ? "does not go" : "goes only"} with --url`);
  if (options.description !== undefined && kind !== "command")
    throw badOption("--description goes only with --command");
  const url = options.url === undefined ? before?.url : urlFor(options.url);
  const isElsewhere = before && URL.parse(url ?? "")?.origin !== URL.parse(before.url ?? "")?.origin;
  if (isElsewhere && before.secrets_file && !options.envFile && !options.credentialFile)
    throw badOption(
      "a credential never goes to another host by itself; give it again, or remove the tool and add it anew",
    );
  return {
    id: before?.id ?? randomUUID(),
    kind,
    ...(kind === "http"
      ? { url, headers: headersFor(options, secrets, before) }
      : programSettings(words, options, before)),
    secrets_file: before?.secrets_file,
    secret_sources: before?.secret_sources,
    agents: options.agent ?? before?.agents,
    approvers: options.approver ?? before?.approvers,
    timeout: options.timeout ?? before?.timeout,
    tools: [],
  };
}
