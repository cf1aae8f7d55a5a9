import { createRequire } from "node:module";
import type { Connector } from "../../connectors/connector.ts";
import { forgeConnectors } from "../../connectors/forge/connectors.ts";
import { findForge } from "../../connectors/forge/forges.ts";
import { gitConnector, type Remotes } from "../../connectors/git/connector.ts";
import { tagConnector } from "../../connectors/git/tag-connector.ts";
import { bodySchemaDefect } from "../../connectors/http/compose.ts";
import { httpConnector } from "../../connectors/http/connector.ts";
import { toolConnector } from "../../connectors/tool/connector.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import type { Params } from "../../protocol/packet.ts";
import { own } from "../../protocol/values.ts";
import { type Home, SETTINGS_FILE } from "./home.ts";
import { forgeRemote } from "./remotes.ts";
import type { ConnectorSettings } from "./settings.ts";
import { toolsIn } from "./tools.ts";

/** A module of the operator's, whose default export makes a connector from its options. It runs as the broker. */
async function loadConnector(home: Home, { module, options = {} }: ConnectorSettings): Promise<Connector> {
  home.assertUnwritable(module);
  try {
    const { default: make } = createRequire(home.path(module))(home.path(module));
    const connector: Connector = await make(options, { secret: (file: string) => home.secret(file) });
    const lacking = (["targetFaults", "inspect", "hasLanded"] as const).find(
      (method) => typeof connector[method] !== "function",
    );
    if (lacking || typeof connector.type !== "string" || !connector.pinning?.target?.length)
      throw new Error(`it lacks ${lacking ?? "a type or its pinning"}`);
    return connector;
  } catch (cause) {
    throw new WaybillError(
      "settings_malformed",
      `the connector ${module} cannot be loaded: ${messageOf(cause)}`,
      { cause },
    );
  }
}

async function checkBodySchemas(home: Home): Promise<void> {
  for (const [name, endpoint] of Object.entries(home.settings.endpoints ?? {})) {
    const defect = await bodySchemaDefect(endpoint);
    if (defect)
      throw new WaybillError(
        "settings_malformed",
        `${home.path(SETTINGS_FILE)}: endpoints.${name}.body_schema: ${defect}`,
      );
  }
}

export async function openConnectors(home: Home, remotes: Remotes): Promise<Map<string, Connector>> {
  await checkBodySchemas(home);
  const address = ({ remote }: Params) => own(home.settings.remotes, String(remote))?.url;
  const forges = { git: remotes, forge: (name: string) => forgeRemote(home, name) };
  const connectors: Connector[] = [
    { ...gitConnector(remotes, (name) => findForge(forgeRemote(home, name))), address },
    { ...tagConnector(remotes), address },
    toolConnector(toolsIn(home)),
    httpConnector({
      all: () => home.settings.endpoints ?? {},
      find: (name) => own(home.settings.endpoints, name),
      secret: (file) => home.secret(file),
    }),
    ...forgeConnectors(forges).map((connector) => ({ ...connector, address })),
    ...(await Promise.all((home.settings.connectors ?? []).map((settings) => loadConnector(home, settings)))),
  ];
  const byType = new Map(connectors.map((connector) => [connector.type, connector]));
  if (byType.size < connectors.length)
    throw new WaybillError("settings_malformed", "connectors: two have the same type");
  return byType;
}
