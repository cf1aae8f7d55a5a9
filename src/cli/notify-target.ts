// From the options of `waybill notify add` to a destination. Secrets come from a file or a prompt, never an argument.
import { randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import { type ChannelType, type Destination, destinationSchema } from "../api/notify.ts";
import { readText } from "../node/files.ts";
import { WaybillError } from "../protocol/errors.ts";
import { parseWith } from "../protocol/schema.ts";
import { distinct } from "../protocol/values.ts";
import { answered, hasTerminal } from "./confirm.ts";

export interface DestinationOptions {
  addressFile?: string;
  tokenFile?: string;
  server?: string;
  chat?: string;
}

const FLAGS = {
  addressFile: "--address-file",
  tokenFile: "--token-file",
  server: "--server",
  chat: "--chat",
};

const TAKES: Record<ChannelType, (keyof DestinationOptions)[]> = {
  desktop: [],
  ntfy: ["addressFile", "server", "tokenFile"],
  slack: ["addressFile"],
  telegram: ["tokenFile", "chat", "server"],
  webhook: ["addressFile", "tokenFile"],
};

const badOption = (message: string) => new WaybillError("bad_option", message);

const secretIn = async (file: string) =>
  (file === "-" ? await text(process.stdin) : readText(file, "the secret")).trim();

async function secretFrom(options: DestinationOptions, option: "addressFile" | "tokenFile", what: string) {
  const file = options[option];
  if (file !== undefined) return secretIn(file);
  if (!hasTerminal()) throw badOption(`give ${what} with ${FLAGS[option]} FILE, or run this in a terminal`);
  const { password } = await import("@clack/prompts");
  return (answered(await password({ message: `Paste ${what}`, output: process.stderr })) ?? "").trim();
}

/** Anybody can write to a bot, so the person chooses among those who have. */
async function askWhichChat(bot: { url: string; token: string }): Promise<never> {
  const { chatsOf } = await import("../connectors/notify/deliver.ts");
  const chats = distinct(await chatsOf(bot));
  throw badOption(
    chats.length > 0
      ? `choose a chat with --chat NUMBER. These have written to the bot: ${chats.slice(-10).join(", ")}`
      : "send the bot a message in Telegram, and run this again to see your chat's number",
  );
}

function checked(destination: object): Destination {
  const spelt = (fault: string) => `the ${fault.split("; ", 1)[0]?.replace(/^url:/, "address:")}`;
  return parseWith(destinationSchema, destination, (fault) => badOption(spelt(fault)));
}

/** `made` is a secret that was made here, and that the person needs at the other end. */
export async function destinationFor(
  type: ChannelType,
  options: DestinationOptions,
): Promise<{ destination: Destination; made?: string | undefined }> {
  for (const option of Object.keys(FLAGS) as (keyof typeof FLAGS)[])
    if (options[option] !== undefined && !TAKES[type].includes(option))
      throw badOption(`${FLAGS[option]} is not for ${type}`);
  const { addressFile, tokenFile, server, chat } = options;
  switch (type) {
    case "desktop":
      return { destination: { type } };
    case "ntfy": {
      if (addressFile !== undefined && server !== undefined)
        throw badOption("the address in --address-file names its server, so leave out --server");
      const base = (server ?? "https://ntfy.sh").replace(/\/+$/, "");
      const made =
        addressFile === undefined ? `${base}/waybill-${randomBytes(12).toString("hex")}` : undefined;
      const [, url, topic] =
        /^(.*\/\/.+\/)([^/]+)\/?$/s.exec(made ?? (await secretIn(String(addressFile)))) ?? [];
      if (!url) throw badOption("the address: expected a topic's, such as https://ntfy.sh/TOPIC");
      const token = tokenFile === undefined ? undefined : await secretIn(tokenFile);
      return { destination: checked({ type, url, topic, token }), made };
    }
    case "slack":
      return {
        destination: checked({
          type,
          url: await secretFrom(options, "addressFile", "the incoming webhook's address"),
        }),
      };
    case "telegram": {
      const token = await secretFrom(options, "tokenFile", "the bot's token");
      const bot = { url: server ?? "https://api.telegram.org", token };
      const destination = checked({ type, ...bot, chat: chat ?? "0" });
      return chat === undefined ? askWhichChat(bot) : { destination };
    }
    case "webhook": {
      const url = await secretFrom(options, "addressFile", "the webhook's address");
      const made = tokenFile === undefined ? `whsec_${randomBytes(32).toString("base64")}` : undefined;
      return {
        destination: checked({ type, url, secret: made ?? (await secretIn(String(tokenFile))) }),
        made,
      };
    }
  }
}
