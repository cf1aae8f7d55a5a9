import { GIT_PUSH } from "../../api/effect-types.ts";
import { type GrantView, typeGranted } from "../../api/effects.ts";
import { asGitVariables, submoduleSettings } from "../../api/submodules.ts";
import { closeRunToken, openRunToken } from "../../client/run-token.ts";
import { listSubmodules } from "../../client/submodules.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { distinct } from "../../protocol/values.ts";
import { finishAnswer, finishRefused, pasteable } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { finish } from "../output.ts";

interface TokenFlags extends ConnectionOptions {
  remote?: string;
  expires?: string;
  close?: boolean;
}

async function variablesFor(
  url: string,
  grant: GrantView,
  { token, gitUrl }: { token: string; gitUrl: string },
) {
  const settings = [
    [`http.${gitUrl}.extraHeader`, `Authorization: Bearer ${token}`],
    // How Waybill's hook knows that a push goes to the broker.
    [`http.${gitUrl}.waybill`, "true"],
    ...submoduleSettings(gitUrl, grant.submodules ? await listSubmodules(gitUrl, token) : []),
  ];
  return { WAYBILL_URL: url, WAYBILL_TOKEN: token, ...asGitVariables(settings) };
}

function newestOf(grants: GrantView[], agent: string, { remote }: TokenFlags): GrantView | undefined {
  const fitting = grants
    .filter((grant) => grant.ticketless && grant.state === "live" && grant.receiver === agent)
    .filter((grant) => typeGranted(grant) === GIT_PUSH && (remote ?? grant.remote) === grant.remote)
    .sort((a, b) => (b.signed_at ?? "").localeCompare(a.signed_at ?? ""));
  const remotes = distinct(fitting.map((grant) => grant.remote));
  if (remotes.length <= 1) return fitting[0];
  throw new WaybillError(
    "bad_option",
    `a token opens one repository; choose with --remote: ${remotes.join(", ")}`,
  );
}

async function open(agent: string, options: TokenFlags): Promise<void> {
  const client = connect(options, "human", "agent");
  const grant = newestOf((await client.call("grants", {})).grants, agent, options);
  if (!grant)
    return finishRefused(
      options,
      refusal([reason("ticket_required", `${agent} has no grant in force for work with no ticket`)]),
      { agent, remote: options.remote },
    );
  const run = await openRunToken(client, { grant: grant.id, expires: options.expires });
  if ("decision" in run) return finishRefused(options, run);
  const variables = await variablesFor(client.url, grant, run);
  const lines = [
    `# For ${agent}, in ${grant.remote} only, under grant ${grant.id}. It is shown once.`,
    ...Object.entries(variables).map(([name, value]) => `export ${name}=${pasteable(value)}`),
    `# Then: git clone ${pasteable(run.gitUrl)}`,
  ];
  finish(options, { grant: grant.id, git_url: run.gitUrl, token: run.token, variables }, () =>
    lines.map(printable).join("\n"),
  );
}

async function close(options: TokenFlags): Promise<void> {
  const token = process.env.WAYBILL_TOKEN;
  if (!token) throw new WaybillError("bad_option", "--close ends the token that is in WAYBILL_TOKEN");
  finishAnswer(options, await closeRunToken(connect(options, "human", "agent"), token), ({ decision }) =>
    decision === "RECORDED"
      ? "The token is closed."
      : "That is not an open run token, so nothing was closed.",
  );
}

export const spec: CommandSpec = {
  group: "person",
  summary: "print the token and git settings for an agent in a container or elsewhere",
  examples: [
    "waybill token builder > builder.env",
    "waybill token builder --expires 12h",
    "waybill token --close",
  ],
  define(command) {
    command
      .argument("[agent]", "an agent that has a grant made with waybill grant --ticketless")
      .option("--remote <name>", "the repository that the token opens, if the agent has grants for several")
      .option(
        "--expires <when>",
        "when the token expires: a duration or a time (default: when the grant does)",
      )
      .option("--close", "end the token that is in WAYBILL_TOKEN");
    addBrokerOptions(command).action((agent: string | undefined, options: TokenFlags) => {
      if ((agent === undefined) !== (options.close === true))
        throw new WaybillError("bad_option", "name an agent, or give --close");
      return agent === undefined ? close(options) : open(agent, options);
    });
  },
};
