import { randomUUID } from "node:crypto";
import { Argument } from "commander";
import { CHANNEL_TYPES, type ChannelType, type ChannelView } from "../../api/notify.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { finishAnswer, finishDecided, finishRefused, pasteable } from "../answers.ts";
import { type CommandSpec, EXIT } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { type DestinationOptions, destinationFor } from "../notify-target.ts";
import { finish, table } from "../output.ts";

const NONE = `You have no channel. To add one: waybill notify add ${CHANNEL_TYPES.join("|")}`;

function assertNoAddressIn(extra: string[], { url }: ConnectionOptions): void {
  // Taken for a channel's address, --url would send the person's token there.
  if (extra.length > 0 || url !== undefined)
    throw new WaybillError(
      "bad_option",
      "a channel's address is a secret, which an argument would show to others; give it with --address-file FILE. For the broker's address, set WAYBILL_URL",
    );
}

async function add(
  type: ChannelType,
  extra: string[],
  options: ConnectionOptions & DestinationOptions & { name?: string },
) {
  assertNoAddressIn(extra, options);
  const { name = type } = options;
  const client = connect(options, "human");
  const { destination, made } = await destinationFor(type, options);
  const input = { name, destination, broker_url: client.url, nonce: randomUUID() };
  const answer = await client.callSigned("addChannel", input);
  if (answer.decision === "REJECT") return finishRefused(options, answer);
  const [member, use] =
    type === "ntfy"
      ? ["subscribe", "Subscribe to this topic in the ntfy app"]
      : ["secret", "Check each request's signature with this"];
  finishDecided(options, { ...answer, ...{ name, [member]: made } }, () =>
    [
      `Added ${printable(name)}. From now on it tells you when something waits for you.`,
      ...(made ? [`${use}. It is a secret, and is shown once:`, `  ${printable(made)}`] : []),
      `To try it: waybill notify test ${pasteable(name)}`,
    ].join("\n"),
  );
}

const stateOf = ({ fault, last_sent }: ChannelView) =>
  fault
    ? `failing: ${fault}`
    : last_sent
      ? `last sent ${last_sent}`
      : "nothing sent yet, apart from any test";

async function list(options: ConnectionOptions): Promise<void> {
  const { channels } = await connect(options, "human").call("channels", {});
  const rows = channels.map((each) => [each.name, each.type, each.host ?? "", stateOf(each)].map(printable));
  finish(options, { channels }, () =>
    rows.length > 0 ? table([["NAME", "TYPE", "HOST", "STATE"], ...rows]) : NONE,
  );
}

async function test(name: string | undefined, options: ConnectionOptions): Promise<void> {
  const client = connect(options, "human");
  const named = name === undefined ? (await client.call("channels", {})).channels : [{ name }];
  if (named.length === 0) throw new WaybillError("not_found", NONE);
  const tests = await Promise.all(named.map(({ name }) => client.call("testChannel", { name })));
  const rows = tests.map(({ name, fault }) => [name, fault ? `failed: ${fault}` : "sent"].map(printable));
  finish(options, { tests }, () => table(rows), tests.every(({ sent }) => sent) ? EXIT.done : EXIT.refused);
}

async function remove(name: string, options: ConnectionOptions): Promise<void> {
  const answer = await connect(options, "human").call("removeChannel", { name });
  if (answer.decision === "UNCHANGED")
    throw new WaybillError("not_found", `you have no channel called ${name}; see waybill notify list`);
  finishAnswer(options, answer, () => `Removed ${printable(name)}.`);
}

export const spec: CommandSpec = {
  group: "person",
  summary: "be told on your desktop, your phone or in a chat when something waits for you",
  examples: [
    "waybill notify add ntfy",
    "waybill notify add slack --address-file slack-url.txt",
    "waybill notify test",
    "waybill notify remove desktop",
  ],
  define(command) {
    const adding = command
      .command("add")
      .description("add a channel, which is a way for the broker to reach you")
      .addArgument(new Argument("<type>").choices(CHANNEL_TYPES))
      .allowExcessArguments()
      .option(
        "--name <name>",
        "a name for the channel, needed for a second one of the same type (default: the type)",
      )
      .option(
        "--address-file <file>",
        "a file with the address of a webhook, a Slack webhook or an ntfy topic; - reads standard input",
      )
      .option(
        "--token-file <file>",
        "a file with a Telegram bot's token, an ntfy access token, or a webhook's whsec_ secret",
      )
      .option("--chat <number>", "the Telegram chat; leave it out to see those that have written to the bot")
      .option("--server <url>", "your own ntfy or Telegram Bot API server");
    addBrokerOptions(adding).action((type, options) => add(type, adding.args.slice(1), options));
    adding.options.find(({ long }) => long === "--url")?.hideHelp();
    addBrokerOptions(
      command.command("list").description("list your channels, and say which are failing"),
    ).action(list);
    addBrokerOptions(
      command
        .command("test")
        .description("send a test message")
        .argument("[name]", "one channel (default: all)"),
    ).action(test);
    addBrokerOptions(command.command("remove").description("remove a channel").argument("<name>")).action(
      remove,
    );
  },
};
