// Calls of the operator's MCP servers and named commands. Nothing can be looked up at such a target, so its one answer
// is all that confirms a call, and anything else leaves the outcome unknown.
import { hash } from "node:crypto";
import { GIT_PUSH, TOOL_CALL } from "../../api/effect-types.ts";
import { typeGranted } from "../../api/effects.ts";
import { FAILED_IN_SANDBOX, howToWiden } from "../../api/unknown-text.ts";
import { canonical } from "../../protocol/canonical.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { Params } from "../../protocol/packet.ts";
import { reason } from "../../protocol/reasons.ts";
import { isObject, own } from "../../protocol/values.ts";
import {
  type Connector,
  EffectRefusal,
  type Inspected,
  type Proposed,
  type SendResult,
} from "../connector.ts";
import { watchDeadline } from "../deadline.ts";
import { inspectAside } from "../inspection-threads.ts";
import { assertPinsHold, paramsPayload, readParams, refuseEffect, withFixed } from "../request.ts";
import { argumentsToShow, lookalikeFault } from "./arguments.ts";
import { fillCommand } from "./command-line.ts";
import { type Launch, redactorFor } from "./launch.ts";
import { shortened, type ToolResult, textIn, textPart } from "./output.ts";
import { runCommand } from "./run-command.ts";
import { type OnChange, Servers } from "./servers.ts";
import { addressOf, type Definition, fullNameOf, type ServerSettings, wordingOf } from "./settings.ts";

/** Of one server or command at a time, so that one which hangs cannot use up the broker. */
const MOST_CALLS = { stdio: 64, http: 64, command: 8 };
const LONGEST_ERROR = 4000;

export interface ToolHome {
  /** The operator's servers and commands, as they are now. */
  all(): Readonly<Record<string, ServerSettings>>;
  launch(server: string, settings: ServerSettings): Launch;
  /** The names of a server's tools that have changed since the operator accepted them. */
  suspended(server: string): readonly string[];
  suspend(server: string, tools: readonly string[]): void;
}

interface Found {
  server: string;
  name: string;
  settings: ServerSettings;
  tool: Definition;
}

const sha256 = (text: string) => hash("sha256", text);
const fixedIn = (planned: Params) => (isObject(planned.arguments) ? planned.arguments : {});
const unknownTool = (name: unknown) =>
  reason("tool_unknown", `the broker has no tool called ${String(name)}`);

/** An error does not show that nothing happened: a mail may be sent before its server fails to file a copy. */
function outcomeOf({ name, settings }: Found, result: ToolResult): SendResult {
  if (!result.isError) return { outcome: "confirmed", output: shortened(result) };
  const printed = textIn(result)
    .replace(/\n{2,}/g, "\n")
    .trim()
    .slice(-LONGEST_ERROR)
    .toWellFormed();
  const headline = `${name} ${settings.kind === "http" ? "reported an error" : FAILED_IN_SANDBOX}`;
  // A command has exited by now. A server lives on, and may be at work still.
  const isOver = settings.kind === "command" || undefined;
  return { outcome: "unknown", message: printed ? `${headline}\n${printed}` : headline, isOver };
}

/** A failed read has no reason to hang advice on, so the advice follows what the command printed. */
function withSandboxNote({ server, name }: Found, result: ToolResult): ToolResult {
  const note = textPart(`[From Waybill: ${name} ${FAILED_IN_SANDBOX}. ${howToWiden(server)}]`);
  return result.isError ? { ...result, content: [...result.content, note] } : result;
}

export function toolConnector(home: ToolHome): Connector {
  const servers = new Servers();
  // Loading MCP's library holds up every request, so it is done before any is served. A first call reports any fault.
  if (Object.values(home.all()).some(({ kind }) => kind !== "command"))
    import("./session.ts").catch(() => {});
  const underWay = new Map<string, number>();
  const settingsOf = ({ server }: Params) => own(home.all(), String(server));

  function find(target: Params): Found | undefined {
    const [server, name, settings] = [String(target.server), String(target.tool), settingsOf(target)];
    const tool = settings?.tools.find((each) => fullNameOf(server, settings, each) === name);
    return settings && tool && { server, name, settings, tool };
  }

  function assertAccepted({ server, name, tool }: Found): void {
    if (home.suspended(server).includes(tool.name))
      throw refuseEffect(
        "tool_suspended",
        `${name} has changed since it was accepted; an operator runs: waybill tool update ${server}`,
      );
  }

  function usable(target: Params, agent: string | undefined): Found {
    const found = find(target);
    if (!found) throw new EffectRefusal(unknownTool(target.tool));
    if (found.settings.agents?.includes(agent ?? "") === false)
      throw refuseEffect("not_permitted", `the operator has not given ${found.name} to ${agent}`);
    assertAccepted(found);
    return found;
  }

  const onChangeOf =
    (found: Found): OnChange =>
    (changed) => {
      // The operator may have accepted the change while the tools were being listed.
      const accepted = new Set(settingsOf({ server: found.server })?.tools.map(wordingOf));
      home.suspend(
        found.server,
        changed.filter((tool) => accepted.has(wordingOf(tool))).map(({ name }) => name),
      );
      assertAccepted(found);
      if (changed.includes(found.tool))
        throw refuseEffect("proposal_changed", `${found.name} has changed; call it again`);
    };

  /** Gives the words to run, if it is a command. */
  async function checkValues({ settings, tool }: Found, values: Params, agent: string | undefined) {
    const job = { schema: canonical(tool.input_schema), body: values, isForeign: true };
    const fault =
      (await inspectAside(agent, "checking the arguments against the tool's schema", "schemaFault", job)) ??
      lookalikeFault(values, tool.input_schema);
    if (fault) throw refuseEffect("params_invalid", fault);
    return settings.kind === "command" ? fillCommand(settings.command ?? [], values) : undefined;
  }

  async function counted<T>({ server, settings }: Found, call: (launch: Launch) => Promise<T>): Promise<T> {
    const count = (change: number) => underWay.set(server, (underWay.get(server) ?? 0) + change);
    if ((underWay.get(server) ?? 0) >= MOST_CALLS[settings.kind])
      throw refuseEffect(
        "tool_unavailable",
        `${server} has ${MOST_CALLS[settings.kind]} calls under way, which is the most that it may have`,
      );
    const launch = home.launch(server, settings);
    count(1);
    return call(launch).finally(() => count(-1));
  }

  /** A server can take long to start, and the operator may remove or change the tool meanwhile. */
  function assertUnchanged({ server, name, settings, tool }: Found, agent: string | undefined): void {
    const now = usable({ server, tool: name }, agent);
    if (addressOf(now.settings) !== addressOf(settings) || wordingOf(now.tool) !== wordingOf(tool))
      throw refuseEffect("proposal_changed", `${name} has changed; call it again`);
  }

  function send(
    found: Found,
    values: Params,
    words: string[] | undefined,
    agent: string | undefined,
  ): Inspected["execute"] {
    return (deadline, isStopped) => {
      const isLate = watchDeadline(deadline);
      const outcome = (result: ToolResult) => outcomeOf(found, result);
      async function unlessStopped(call: () => Promise<SendResult>): Promise<SendResult> {
        const cause = (await isStopped?.()) ? "the work was stopped" : isLate() && "the time to send ran out";
        assertUnchanged(found, agent);
        return cause
          ? { outcome: "refused", reason: reason("request_failed", `${cause}, so nothing was sent`) }
          : call();
      }
      const lost = (error: unknown): SendResult => {
        servers.retire(found.server);
        return { outcome: "unknown", message: `no result came: ${messageOf(error)}` };
      };
      return counted(found, (launch) =>
        words
          ? unlessStopped(() => runCommand(launch, words).then(outcome))
          : servers.write(found.server, launch, onChangeOf(found), (session) =>
              unlessStopped(() => session.call(found.tool, values).then(outcome).catch(lost)),
            ),
      ).catch((error) =>
        error instanceof EffectRefusal ? { outcome: "refused", reason: error.reason } : Promise.reject(error),
      );
    };
  }

  async function inspect(proposed: Proposed): Promise<Inspected> {
    const found = usable(proposed.planned, proposed.agent);
    const { server, name, settings, tool } = found;
    const values = withFixed(fixedIn(proposed.planned), await readParams(proposed));
    const words = await checkValues(found, values, proposed.agent);
    const digests = {
      arguments_sha256: sha256(canonical(values)),
      // With the address, so that an approval of one command line counts for no other.
      definition_sha256: sha256(canonical([wordingOf(tool), addressOf(settings)])),
    };
    return {
      pins: assertPinsHold(proposed, { server, tool: name, ...digests }),
      paths: [],
      observed: {},
      values,
      contentSha256: sha256(canonical([TOOL_CALL, name, digests.arguments_sha256])),
      payload: () => paramsPayload(values),
      describe: async () => ({
        kind: "call",
        tool: name,
        about: tool.description,
        arguments: argumentsToShow(values, tool.input_schema),
        command: words && fillCommand(redactorFor(settings)(settings.command ?? []), values),
      }),
      execute: send(found, values, words, proposed.agent),
    };
  }

  return {
    type: TOOL_CALL,
    pinning: { target: ["server", "tool", "arguments_sha256", "definition_sha256"], state: [] },
    grantPins: { remote: "server", branches: "tool" },
    oneOff: { mayAskUnder: (grant) => typeGranted(grant) === GIT_PUSH },
    mayTakeLong: true,
    targetFaults(planned, policies) {
      if (!find(planned)) return [unknownTool(planned.tool)];
      const isForbidden = policies.some(({ forbidden }) => forbidden.includes(String(planned.tool)));
      return isForbidden ? [reason("forbidden_action", `${planned.tool} is forbidden`)] : [];
    },
    // A call that fixes further arguments is narrower.
    narrows: (planned, outer) =>
      canonical({ ...planned, arguments: fixedIn(planned) }) ===
      canonical({ ...outer, arguments: { ...fixedIn(planned), ...fixedIn(outer) } }),
    approvers: (target) => settingsOf(target)?.approvers,
    address(target) {
      const settings = settingsOf(target);
      return settings && addressOf(settings);
    },
    callables(agent) {
      const all = home.all();
      servers.keepOnly((server) => Object.hasOwn(all, server));
      return Object.entries(all)
        .filter(([, { agents }]) => agent === undefined || agents?.includes(agent) !== false)
        .flatMap(([server, settings]) => {
          const suspended = home.suspended(server);
          return settings.tools.map((tool) => {
            const name = fullNameOf(server, settings, tool);
            return {
              ...tool,
              name,
              target: { server, tool: name },
              is_suspended: suspended.includes(tool.name),
            };
          });
        });
    },
    async read(target, values, agent) {
      const found = usable(target, agent);
      if (!found.tool.is_read)
        throw refuseEffect("proposal_changed", `${found.name} is no longer marked as a tool that only reads`);
      // A server checks its own arguments, and a read has no reviewer to spare.
      const words = found.settings.kind === "command" ? await checkValues(found, values, agent) : undefined;
      return counted(found, (launch) =>
        words
          ? runCommand(launch, words).then((result) => withSandboxNote(found, result))
          : servers.read(found.server, launch, found.tool, values, onChangeOf(found)),
      );
    },
    inspect,
    async hasLanded() {
      throw refuseEffect("reconcile_needs_finding", "it has no way to see what a tool did");
    },
    close: () => servers.close(),
  };
}
