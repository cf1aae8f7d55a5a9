// What ends when a tool is changed or removed. Each function gives the lines that tell the operator.
import { TOOL_CALL } from "../../api/effect-types.ts";
import { BARRIER } from "../../api/vocabulary.ts";
import { grantsIn } from "../../broker/commit/facts.ts";
import { returnStaleStages } from "../../broker/commit/stale.ts";
import { type Broker, withFreshChecks } from "../../broker/context.ts";
import { fullNameOf, type ServerSettings, wordingOf } from "../../connectors/tool/settings.ts";
import { revokeGrant } from "../../decide/admin/grants.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import { globMatcher } from "../../protocol/glob.ts";

/** A grant spares the review only of what its signer could read. It ends before the new settings are kept, so that no call slips through. */
export async function endOutgrownGrants(
  broker: Broker,
  server: string,
  before: ServerSettings,
  now: ServerSettings,
): Promise<string[]> {
  const known = new Set(before.tools.map(wordingOf));
  const names = now.tools
    .filter((tool) => !tool.is_read && !known.has(wordingOf(tool)))
    .map((tool) => fullNameOf(server, now, tool));
  const ended = (await grantsIn(broker, INDEX.grants))
    .filter(({ signed, revoked }) => !revoked && !signed.review && signed.type === TOOL_CALL)
    .filter(({ signed }) => signed.remote === server && names.some(globMatcher(signed.branches)))
    .map(({ signed }) => signed.id);
  for (const id of ended)
    await withFreshChecks(broker, ({ version: registryVersion }) => {
      const caller = { name: BARRIER, isHuman: false, isOperator: true, registryVersion };
      return broker.ledger.submit(revokeGrant, { caller, id });
    });
  return ended.map(
    (id) =>
      `Grant ${id} has ended, since it would cover a tool that is new or changed. Sign another with waybill grant.`,
  );
}

export async function refuseStaleCalls(broker: Broker, server: string): Promise<string[]> {
  const keys = await returnStaleStages(
    broker,
    ({ type, pins }) => type === TOOL_CALL && pins.server === server,
  );
  return keys.map((key) => `The call that was staged under ${key} is refused, and its agent is told.`);
}
