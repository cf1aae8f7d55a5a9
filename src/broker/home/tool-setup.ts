// Tries a server or command as the broker will run it, and keeps it in the home.
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { parametersOf } from "../../connectors/tool/command-line.ts";
import { describeEnding, redactorFor } from "../../connectors/tool/launch.ts";
import { type Listed, ToolSession } from "../../connectors/tool/session.ts";
import {
  type Secrets,
  type ServerSettings,
  serverNameSchema,
  serverSchema,
} from "../../connectors/tool/settings.ts";
import { writeJson } from "../../node/files.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { parseWith } from "../../protocol/schema.ts";
import { MINUTE } from "../../protocol/time.ts";
import { own } from "../../protocol/values.ts";
import { isWithinAny, realOf } from "../../wall/paths.ts";
import { registrySettings } from "../../wall/tool.ts";
import { whyNeverGiven } from "../../wall/tool-folders.ts";
import type { Home } from "./home.ts";
import {
  assertOperatorsOwn,
  hiddenFrom,
  installsItself,
  launchOf,
  suspensionFile,
  toolFolder,
} from "./tools.ts";

/** Enough to install it. */
const FIRST_START_MS = 3 * MINUTE;

const badOption = (message: string) => new WaybillError("bad_option", message);

export function assertNameFree(home: Home, name: string): void {
  parseWith(serverNameSchema, name, (fault) => badOption(`the tool's name: ${fault}`));
  const { tools, endpoints } = home.settings;
  // Its folder has its name, on file systems that ignore case too.
  if (Object.keys(tools ?? {}).some((each) => each.toLowerCase() === name.toLowerCase()))
    throw new WaybillError(
      "name_taken",
      `there is a tool called ${name} already; change it with waybill tool update`,
    );
  if (own(endpoints, name))
    throw new WaybillError("name_taken", `there is an endpoint called ${name} already`);
}

export function requireServer(home: Home, name: string): ServerSettings {
  const settings = own(home.settings.tools, name);
  if (settings) return settings;
  throw new WaybillError("name_unknown", `there is no tool called ${name}; waybill tool list names them`);
}

async function assertSound(home: Home, name: string, settings: ServerSettings): Promise<void> {
  parseWith(serverSchema, settings, badOption);
  const others = Object.entries(home.settings.tools ?? {}).filter(([each]) => each !== name);
  const hidden = hiddenFrom(home, settings);
  for (const [access, paths = []] of [
    ["read", settings.readable],
    ["write", settings.writable],
  ] as const)
    for (const path of paths) {
      const cause = whyNeverGiven(path, access, hidden);
      if (cause) throw badOption(`a tool cannot be given ${path} to ${access}: ${cause}`);
    }
  for (const [other, { readable = [], writable = [] }] of others) {
    const seen = settings.secret_sources?.find((file) =>
      isWithinAny(file, [...readable, ...writable].map(realOf)),
    );
    if (seen && existsSync(seen)) throw badOption(`the tool ${other} can read ${seen}; move it elsewhere`);
  }
  const all = [settings, ...others.map(([, each]) => each)];
  for (const each of all) await assertOperatorsOwn(each, all);
}

/** Raises a command's wall with nothing in it, so that a machine which cannot is found out now. */
async function tryCommand(
  home: Home,
  name: string,
  settings: ServerSettings,
  secrets: Secrets,
): Promise<Listed[]> {
  const input_schema = parametersOf(settings.command ?? []);
  const tool = await launchOf(home, name, settings, {}).start(["/bin/sh", "-c", ":"]);
  const ending = await tool.ended;
  if ("failure" in ending) throw new WaybillError("wall_unavailable", describeEnding(ending));
  const description = `Runs ${settings.command?.join(" ").replace(/^\S*\//, "")}`;
  return [{ name, description: redactorFor(settings, secrets)(description), input_schema, hintsRead: false }];
}

/** The tools that it has now. One that installs itself gains the variables that it was installed with. */
export async function tryServer(home: Home, name: string, given: ServerSettings, secrets: Secrets) {
  const registries = installsItself(given) ? registrySettings() : undefined;
  const settings = registries
    ? { ...given, variables: { ...registries.variables, ...given.variables } }
    : given;
  if (settings.kind === "command") parametersOf(settings.command ?? []);
  await assertSound(home, name, settings);
  if (settings.kind === "command")
    return { settings, listed: await tryCommand(home, name, settings, secrets) };
  const session = new ToolSession(launchOf(home, name, settings, secrets, registries));
  try {
    await session.open(registries ? FIRST_START_MS : MINUTE / 2);
    const listed = await session.list(MINUTE / 2);
    if (listed.length === 0) throw new Error("it offers no tools");
    if (new Set(listed.map((tool) => tool.name)).size < listed.length)
      throw new Error("two of its tools have one name");
    return { settings, listed };
  } catch (error) {
    const walled =
      settings.kind === "stdio"
        ? ". Behind its wall it has only what --allow-host, --allow-read and --allow-write give it"
        : "";
    throw new WaybillError(
      "tool_unavailable",
      `${name} did not list its tools: ${messageOf(error)}${walled}`,
    );
  } finally {
    await session.close();
  }
}

/** With `secrets`, those replace the ones that it had. Whatever was suspended is accepted as these settings have it. */
export function keepServer(
  home: Home,
  name: string,
  settings: ServerSettings,
  secrets: Secrets | undefined,
): void {
  const secrets_file = secrets ? join(toolFolder(name), "secrets.json") : settings.secrets_file;
  mkdirSync(home.path(toolFolder(name)), { recursive: true, mode: 0o700 });
  if (secrets && secrets_file) writeJson(home.path(secrets_file), secrets, { replace: true });
  home.save({ ...home.settings, tools: { ...home.settings.tools, [name]: { ...settings, secrets_file } } });
  rmSync(suspensionFile(home, name), { force: true });
}

export const forgetFolder = (home: Home, name: string) =>
  rmSync(home.path(toolFolder(name)), { recursive: true, force: true });

export function removeServer(home: Home, name: string): void {
  requireServer(home, name);
  const others = Object.entries(home.settings.tools ?? {}).filter(([each]) => each !== name);
  home.save({ ...home.settings, tools: others.length > 0 ? Object.fromEntries(others) : undefined });
  forgetFolder(home, name);
}
