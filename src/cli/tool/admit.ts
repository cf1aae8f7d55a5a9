// Work with no ticket needs a person's grant. An agent that has one for its pushes may ask for calls under it, and
// any other is given one for the new tool here, so that adding a tool is one step.
import { GIT_PUSH, TOOL_CALL } from "../../api/effect-types.ts";
import { type GrantView, typeGranted } from "../../api/effects.ts";
import { signGrant } from "../../api/grant-terms.ts";
import { handle } from "../../broker/handlers.ts";
import type { Home } from "../../broker/home/home.ts";
import type { OpenBroker } from "../../broker/open.ts";
import { openBroker } from "../../broker/open.ts";
import { callGrantTerms } from "../../client/calls.ts";
import type { ServerSettings } from "../../connectors/tool/settings.ts";
import { builtinCrypto } from "../../node/crypto.ts";
import { readIdentity } from "../../node/identity.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { listed } from "../../protocol/reasons.ts";
import { shellWord } from "../../wall/paths.ts";
import { unlock } from "../passphrase.ts";
import { findPerson } from "../run/standing.ts";

const TERMS = { review: true, uses: 1_000_000, expires: "365d" };

/** The home's ledger, whether or not a broker serves it. Nothing runs unasked here. */
export async function inLedger<T>(home: Home, use: (broker: OpenBroker) => Promise<T>): Promise<T> {
  const broker = await openBroker(home, { log: { info() {}, error() {} } });
  return use(broker).finally(() => broker.close());
}

/** Gives the agents that may call it. A misspelt name would lock everybody out in silence. */
export async function checkNames(
  broker: OpenBroker,
  { agents, approvers = [] }: ServerSettings,
): Promise<string[]> {
  const members = (await broker.membership.current()).registry.agents;
  const allAgents = [...members].flatMap(([name, { isHuman, isAlias }]) => (isHuman || isAlias ? [] : name));
  const noAgent = agents?.find((name) => !allAgents.includes(name));
  if (noAgent)
    throw new WaybillError("name_unknown", `there is no agent called ${noAgent}, only ${listed(allAgents)}`);
  const nobody = approvers.find((name) => !members.has(name));
  if (nobody)
    throw new WaybillError("name_unknown", `${nobody} is not in the registry, and so cannot approve`);
  return agents ?? allAgents;
}

/** Gives a line for each agent that was granted something, or still has to be. */
export async function admitAgents(broker: OpenBroker, tool: string, agents: string[]): Promise<string[]> {
  const lines: string[] = [];
  let lacking = agents;
  try {
    const person = readIdentity(findPerson(broker.home));
    const as = { tokenSha256: builtinCrypto.sha256(person.token) };
    const { grants } = await handle(broker, "grants", as, {});
    const opens = (grant: GrantView) =>
      typeGranted(grant) === GIT_PUSH || (grant.type === TOOL_CALL && grant.remote === tool && grant.review);
    const standing = grants.filter((grant) => grant.ticketless && grant.state === "live" && opens(grant));
    lacking = agents.filter((agent) => !standing.some(({ receiver }) => receiver === agent));
    if (lacking.length === 0) return [];
    const signer = builtinCrypto.signer(await unlock(person.key));
    const [tools, identity] = [await handle(broker, "tools", as, {}), await handle(broker, "whoami", as, {})];
    for (const receiver of lacking) {
      const terms = callGrantTerms(tools, identity, { ...TERMS, receiver, tool });
      const answer = await handle(broker, "grant", as, { grant: signGrant(person.broker, terms, signer) });
      if (answer.decision === "REJECT") throw new Error(answer.reasons[0]?.message);
      lines.push(
        `${person.name}'s grant ${terms.id} lets ${receiver} ask for its calls for a year. Each is reviewed.`,
      );
      lacking = lacking.filter((agent) => agent !== receiver);
    }
    return lines;
  } catch (error) {
    const commands = lacking.map(
      (agent) =>
        `  waybill grant ${shellWord(agent)} --tool ${tool} --review --uses ${TERMS.uses} --expires ${TERMS.expires}`,
    );
    return [
      ...lines,
      `No grant was signed: ${messageOf(error)}. Outside waybill run, a call with no ticket needs one:`,
      ...commands,
    ];
  }
}
