import { printable } from "../../protocol/printable.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { finish } from "../output.ts";

export const spec: CommandSpec = {
  group: "person",
  summary: "show which identity you are using, and at which broker",
  examples: ["waybill whoami"],
  define(command) {
    addBrokerOptions(command).action(async (options: ConnectionOptions) => {
      const client = connect(options, "human", "agent");
      const self = await client.call("whoami", {});
      finish(options, { ...self, url: client.url }, () =>
        printable(`${self.name} (${self.role}) at ${client.url}, broker ${self.broker}`),
      );
    });
  },
};
