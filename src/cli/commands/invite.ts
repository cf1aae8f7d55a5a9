import { builtinCrypto, newToken } from "../../node/crypto.ts";
import { printable } from "../../protocol/printable.ts";
import { finishRefused, pasteable } from "../answers.ts";
import { secondsArgument } from "../arguments.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { addRoleOptions, type RoleOptions, roleFrom } from "../enrolment.ts";
import { finish } from "../output.ts";

export const spec: CommandSpec = {
  group: "operator",
  summary: "let a person or an agent enrol with a key made on their own machine",
  examples: ["waybill invite reviewer --human", "waybill invite tester --expires 1h"],
  define(command) {
    addRoleOptions(command.argument("<name>")).option(
      "--expires <duration>",
      "how long the code lasts (default: 1d)",
      secondsArgument,
    );
    addBrokerOptions(command).action(
      async (name: string, options: ConnectionOptions & RoleOptions & { expires?: number }) => {
        const client = connect(options, "human");
        const code = newToken("inv");
        const answer = await client.callSigned("invite", {
          name,
          role: roleFrom(options),
          may_send: options.maySend === true,
          code_sha256: builtinCrypto.sha256(code),
          lifetime_seconds: Math.ceil(options.expires ?? 86_400),
        });
        if (answer.decision === "REJECT") return finishRefused(options, answer);
        finish(
          options,
          { ...answer, name, code, url: client.url },
          () =>
            `Give this to ${printable(name)} alone. It works once:\n  waybill join ${code} --url ${pasteable(client.url)}`,
        );
      },
    );
  },
};
