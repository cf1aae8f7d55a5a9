import { resolve } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { NewRemote } from "../broker/home/remote-setup.ts";
import { transportOf } from "../connectors/git/upstream/push-access.ts";
import { readText } from "../node/files.ts";
import { WaybillError } from "../protocol/errors.ts";
import { collect } from "./arguments.ts";

export interface RemoteOptions {
  credentialFile?: string[];
  knownHostsFile?: string;
  caFile?: string;
  githubApp?: NewRemote["githubApp"];
  githubApi?: string;
  forgeApi?: string;
}

function appArgument(text: string): NewRemote["githubApp"] {
  const [, app, installation] = /^([1-9]\d{0,14}):([1-9]\d{0,14})$/.exec(text) ?? [];
  if (app && installation) return { app_id: Number(app), installation_id: Number(installation) };
  throw new InvalidArgumentError("Expected the app's id and its installation's, such as 12345:67890.");
}

export function webUrlArgument(text: string): string {
  if (transportOf(text) === "http" && URL.canParse(text)) return text;
  throw new InvalidArgumentError("Expected an address that starts with http:// or https://.");
}

export function addRemoteOptions(command: Command): Command {
  return command
    .option(
      "--credential-file <[name=]file>",
      "a file with a remote's token, user:password or SSH key; the broker keeps a copy",
      collect,
    )
    .option("--known-hosts-file <file>", "a known_hosts file with the host keys of SSH remotes")
    .option("--ca-file <file>", "a file with the certificate authority that HTTPS remotes use")
    .option(
      "--github-app <app:installation>",
      "push as a GitHub App, whose private key you give with --credential-file",
      appArgument,
    )
    .option(
      "--github-api <url>",
      "GitHub's API, if it is not at the usual place for the host",
      webUrlArgument,
    )
    .addOption(
      new Option(
        "--forge-api <url>",
        "the address of the API of GitHub or Gitea, if it is not at the usual place, such as Gitea's /api/v1",
      )
        .argParser(webUrlArgument)
        .conflicts("githubApi"),
    );
}

const badOption = (message: string) => new WaybillError("bad_option", message);

const hostOf = (url: string) =>
  transportOf(url) === "http" ? URL.parse(url)?.origin : /^(?:ssh:\/\/[^/]+|[^:]+)/i.exec(url)?.[0];

/** The remotes with their secrets. A credential that names no remote is never guessed onto a second host. */
export function readRemotes(remotes: { name: string; url: string }[], options: RemoteOptions): NewRemote[] {
  const { credentialFile: files = [], knownHostsFile, caFile, githubApp, githubApi } = options;
  if (githubApp && remotes.some(({ url }) => transportOf(url) !== "http"))
    throw badOption("a GitHub App pushes over https; add other remotes with waybill remote add");
  const isFor = (name: string) => (file: string) => file.startsWith(`${name}=`);
  const unnamed = files.filter((file) => !remotes.some(({ name }) => isFor(name)(file)));
  const takers = remotes.filter(
    ({ name, url }) => ["http", "ssh"].includes(transportOf(url)) && !files.some(isFor(name)),
  );
  const hosts = new Set(takers.map(({ url }) => hostOf(url)));
  if (unnamed.length > 1 || (unnamed.length === 1 && hosts.size > 1)) {
    throw badOption("say which remote each credential is for, as --credential-file NAME=FILE");
  }
  const read = (file: string | undefined, what: string) =>
    file === undefined ? undefined : readText(file, what);
  const shared = read(unnamed[0], "the credential");
  return remotes.map(({ name, url }) => ({
    name,
    url: transportOf(url) === "path" ? resolve(url) : url,
    githubApp,
    github_api: githubApi,
    forge_api: options.forgeApi,
    credential: read(files.find(isFor(name))?.slice(name.length + 1), "the credential") ?? shared,
    knownHosts: transportOf(url) === "ssh" ? read(knownHostsFile, "the known hosts") : undefined,
    ca: transportOf(url) === "http" ? read(caFile, "the certificate authority") : undefined,
  }));
}

export function splitRemote(text: string): { name: string; url: string } {
  const [, name, url] = /^([^=:/]+)=(.+)$/s.exec(text) ?? [];
  if (name === undefined || url === undefined)
    throw badOption("--remote takes NAME=URL, such as origin=https://example.com/project.git");
  return { name, url };
}
