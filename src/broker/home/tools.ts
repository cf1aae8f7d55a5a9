// Where a home keeps what its tools need, and what each tool's wall is made of.
import { existsSync, mkdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative } from "node:path";
import { refuseEffect } from "../../connectors/request.ts";
import { wordsUpToScript } from "../../connectors/tool/command-line.ts";
import type { ToolHome } from "../../connectors/tool/connector.ts";
import type { Launch } from "../../connectors/tool/launch.ts";
import type { Secrets, ServerSettings } from "../../connectors/tool/settings.ts";
import { readJson, writeJson } from "../../node/files.ts";
import { stateFolder } from "../../node/state-folder.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { distinct, isStringList } from "../../protocol/values.ts";
import { isDatabaseUrl } from "../../store/location.ts";
import { expand, isFolder, isWithinAny, realOf } from "../../wall/paths.ts";
import { besideHome, type Home } from "./home.ts";
import { secretFilesOf } from "./settings.ts";

export const toolFolder = (server: string) => join("tools", server);
export const suspensionFile = (home: Home, server: string) => home.path(toolFolder(server), "suspended.json");

/** These fetch the server that they run. They may do so only while the operator adds or updates it. */
export const installsItself = ({ kind, command: [program = ""] = [] }: ServerSettings) =>
  kind === "stdio" && ["npx", "uvx"].includes(basename(program));
const OFFLINE = { npm_config_offline: "true", UV_OFFLINE: "1" };
/** In its own folder, what decides the code that npx runs. A tool that saves files where it is told must not reach those. */
function installedIn(folder: string) {
  // npx takes a lock beside these, and writes to its cache even to read it.
  const packages = expand(folder, ".npm/_npx/*/node_modules").map((path) => [relative(folder, path), null]);
  return { ...Object.fromEntries(packages), node_modules: null, ".npmrc": "", "package.json": "{}" };
}

/** What no tool may see: the broker's own files wherever they lie, and the files that tools' secrets came from. */
export function hiddenFrom(home: Home, own: ServerSettings): string[] {
  const { settings, ledgerLocation: ledger } = home;
  const servers = [own, ...Object.values(settings.tools ?? {})];
  const elsewhere = [
    ...secretFilesOf(settings).map((file) => home.path(file)),
    ...(isDatabaseUrl(ledger) ? [] : [ledger, `${ledger}-wal`]),
    ...servers.flatMap(({ secret_sources = [] }) => secret_sources),
    besideHome(home.dir),
    stateFolder(),
  ];
  return distinct([home.dir, ...elsewhere].map(realOf)).filter(
    (path, index) => index === 0 || !isWithinAny(path, [realOf(home.dir)]),
  );
}

/** The whole paths among a command's arguments, as in `/srv/notes` or `--config=/etc/mail.json`. */
export const pathsIn = (command: readonly string[]) =>
  command
    .slice(1)
    .map((word) => word.replace(/^--?[\w-]+=/, ""))
    .filter((word) => isAbsolute(word) && !word.includes("{"));

/** Throws if an agent could have written the program, or a file that it is given. A folder is only data, unless it is run. */
export async function assertOperatorsOwn(
  settings: ServerSettings,
  all: readonly ServerSettings[],
): Promise<void> {
  const { agentsReach } = await import("../../wall/operators-files.ts");
  const { command = [] } = settings;
  const written = all.flatMap(({ writable = [] }) => writable);
  const code = [...command.slice(0, 1), ...pathsIn(["", ...wordsUpToScript(command)])];
  const isData = (path: string) => isFolder(path) || settings.writable?.includes(path);
  // One that is missing counts too: an agent may make it, and Node finds server.js by the name of server.
  for (const path of [...code, ...pathsIn(command).filter((each) => !isData(each))]) {
    const cause = agentsReach(path, [...written, stateFolder()]);
    const ifData = code.includes(path) ? "" : ", or if it is only data, add --allow-write for it";
    if (cause)
      throw new WaybillError(
        "bad_option",
        `${path} is not safe to run: ${cause}. Install it elsewhere${ifData}`,
      );
  }
}

export function launchOf(
  home: Home,
  server: string,
  settings: ServerSettings,
  secrets: Secrets,
  installing?: { hosts: string[]; files: Record<string, string> },
): Launch {
  return {
    settings,
    secrets,
    async start(command) {
      const others = Object.entries(home.settings.tools ?? {}).flatMap(([each, other]) =>
        each === server ? [] : other,
      );
      await assertOperatorsOwn(settings, [settings, ...others]);
      const { startTool } = await import("../../wall/tool.ts");
      const { search_path = [], hosts = [], readable = [], writable = [] } = settings;
      const { agentsReach } = await import("../../wall/operators-files.ts");
      const written = others.flatMap((each) => each.writable ?? []);
      const folder = home.path(toolFolder(server), "work");
      return startTool({
        folder,
        command,
        searchPath: search_path.filter((each) => !agentsReach(each, [...writable, ...written])),
        variables: {
          ...settings.variables,
          ...(installsItself(settings) && !installing && OFFLINE),
          ...secrets,
        },
        hosts: [...hosts, ...(installing?.hosts ?? [])],
        files: installing?.files,
        readOnly: installsItself(settings) && !installing ? installedIn(folder) : {},
        readable,
        writable,
        hidden: hiddenFrom(home, settings),
      });
    },
  };
}

/** Read at each call, so that they can be replaced while the broker runs. */
export const secretsOf = (home: Home, { secrets_file }: ServerSettings): Secrets =>
  secrets_file === undefined ? {} : parseSecrets(home, secrets_file);

function parseSecrets(home: Home, file: string): Secrets {
  home.assertPrivate(file);
  return readJson(home.path(file), "the tool's secrets") as Secrets;
}

export function suspendedOf(home: Home, server: string): string[] {
  const file = suspensionFile(home, server);
  const names = existsSync(file) ? readJson(file, "the suspended tools") : [];
  return isStringList(names) ? names : [];
}

export function toolsIn(home: Home): ToolHome {
  return {
    all: () => home.settings.tools ?? {},
    launch(server, settings) {
      try {
        return launchOf(home, server, settings, secretsOf(home, settings));
      } catch (error) {
        throw refuseEffect("broker_credentials_missing", messageOf(error));
      }
    },
    suspended: (server) => suspendedOf(home, server),
    suspend(server, tools) {
      const [file, before] = [suspensionFile(home, server), suspendedOf(home, server)];
      if (tools.every((tool) => before.includes(tool))) return;
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      writeJson(file, distinct([...before, ...tools]), { replace: true });
    },
  };
}
