import type { Notification } from "../../api/alert-text.ts";
import type { Destination } from "../../api/notify.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { HOUR, SECOND } from "../../protocol/time.ts";
import { isObject, type JsonObject } from "../../protocol/values.ts";
import { exchange } from "../exchange.ts";
import { textOf } from "../outbound/request.ts";
import { redactor } from "../redact.ts";
import { showOnDesktop } from "./desktop.ts";
import { type Addressee, postFor, type Service, telegramUrl } from "./services.ts";

const TIMEOUT_MS = 15 * SECOND;
const LONGEST_ANSWER = 64 * 1024;

/** With no fault, the service has taken it. */
export interface Delivery {
  fault?: string | undefined;
  retryAfterMs?: number | undefined;
}

export function objectIn(body: string): JsonObject {
  try {
    const value = JSON.parse(body);
    return isObject(value) ? value : {};
  } catch {
    return {};
  }
}

/** Only what the service's docs give as its word on an error. Any other answer may be some private page. */
function complaintIn({ type }: Service, body: string): unknown {
  if (type === "slack") return /^[a-z_]{1,60}$/.exec(body)?.[0];
  if (type === "telegram") return objectIn(body).description;
  return type === "ntfy" ? objectIn(body).error : undefined;
}

/** Slack and Telegram say so when they have taken a message, and a page at a mistyped address does not. */
function isAcknowledged({ type }: Service, body: string): boolean {
  if (type === "slack") return body.trim() === "ok";
  if (type === "telegram") return objectIn(body).ok === true;
  return type === "webhook" || objectIn(body).event === "message";
}

function withoutSecrets(service: Service, text: string): string {
  const { pathname, search, hostname } = new URL(service.url);
  const pieces = [...Object.values(service), ...pathname.split("/"), ...search.split(/[?&=]/)];
  const secrets = pieces.filter((piece) => piece !== undefined && piece !== service.type);
  // A cause can name the host, which for some webhooks is the secret.
  return redactor(Object.fromEntries(secrets.map(String).entries()))(
    text.replaceAll(hostname, "its host"),
  ).slice(0, 200);
}

async function post(service: Service, notification: Notification, addressee: Addressee): Promise<Delivery> {
  const { url, headers, body } = postFor(service, notification, addressee);
  const answer = await exchange(
    {
      ...{ method: "POST", url, body, timeoutMs: TIMEOUT_MS },
      headers: { "content-type": "application/json", "user-agent": "waybill", ...headers },
      // Two people's channels can share a server, and one's pause is not the other's.
      place: JSON.stringify(service),
    },
    // The status stands, whatever becomes of the body.
    (answer) => textOf(answer, LONGEST_ANSWER).catch(() => ""),
  );
  const { retryAfterMs = 0 } = answer;
  if (answer.status === undefined)
    return { fault: `no answer: ${withoutSecrets(service, answer.cause)}`, retryAfterMs };
  if (answer.status >= 200 && answer.status < 300)
    return isAcknowledged(service, answer.body) ? {} : { fault: `what answered is not ${service.type}` };
  const complaint = complaintIn(service, answer.body);
  const { parameters } = objectIn(answer.body);
  const asked = (isObject(parameters) && Number(parameters.retry_after) * SECOND) || 0;
  return {
    fault: `the answer was ${answer.status}${typeof complaint === "string" ? `: ${withoutSecrets(service, complaint)}` : ""}`,
    retryAfterMs: Math.ceil(Math.max(retryAfterMs, Math.min(asked, HOUR))),
  };
}

/** One try. `home` is where the desktop's address is noted. */
export async function deliver(
  destination: Destination,
  notification: Notification,
  { home, ...addressee }: Addressee & { home: string },
): Promise<Delivery> {
  if (destination.type !== "desktop") return post(destination, notification, addressee);
  return { fault: await showOnDesktop(home, notification, TIMEOUT_MS) };
}

/** The chats that have lately written to a Telegram bot, each as its number and its name. */
export async function chatsOf(bot: { url: string; token: string }): Promise<string[]> {
  const answer = await exchange({
    method: "GET",
    url: telegramUrl(bot, "getUpdates"),
    headers: {},
    timeoutMs: TIMEOUT_MS,
  });
  const { result, description = `the answer was ${answer.status}` } =
    answer.status === undefined ? { result: undefined, description: answer.cause } : objectIn(answer.body);
  if (!Array.isArray(result)) {
    const cause = withoutSecrets({ ...bot, type: "telegram", chat: "" }, String(description));
    throw new WaybillError("bad_option", `cannot ask Telegram for the bot's chats: ${cause}`);
  }
  return result.flatMap((update) => {
    const { id, username, title, first_name } = (update?.message ?? update?.channel_post)?.chat ?? {};
    return id === undefined ? [] : `${id} (${username ? `@${username}` : (title ?? first_name)})`;
  });
}
