// The request that each service takes. None has a button or an action, so nothing is approved from a chat.
import { hash, randomUUID } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { describeAlert, linkTo, type Notification, plainText } from "../../api/alert-text.ts";
import type { Destination } from "../../api/notify.ts";
import { formatTime, SECOND } from "../../protocol/time.ts";

/** A body that is too large would be refused for ever. */
const MOST_ITEMS = 200;

export type Service = Exclude<Destination, { type: "desktop" }>;

export interface Post {
  url: string;
  headers?: Record<string, string>;
  body: string;
}

/** Who is told, and where the console is. */
export interface Addressee {
  person: string;
  board: string;
}

export const telegramUrl = ({ url, token }: { url: string; token: string }, method: string) =>
  `${url.replace(/\/+$/, "")}/bot${token}/${method}`;

function slackBody(notification: Notification) {
  const { title, lines } = notification;
  const plain = (text: string) => ({ type: "plain_text", text, emoji: false });
  return {
    // What a phone's lock screen shows.
    text: `${title}. ${lines[0]?.text}`,
    mrkdwn: false,
    unfurl_links: false,
    blocks: [
      { type: "header", text: plain(title) },
      ...lines.flatMap(({ text, link }) => [
        { type: "section", text: plain(text) },
        { type: "section", text: { type: "mrkdwn", text: `<${link}|Open in Waybill>`, verbatim: true } },
      ]),
    ],
  };
}

function webhookPost(
  url: string,
  secret: string,
  notification: Notification,
  { person, board }: Addressee,
): Post {
  const { title, link, alerts } = notification;
  const now = new Date();
  const items = alerts.slice(0, MOST_ITEMS).map((alert) => ({
    need: alert.need,
    round: alert.round,
    receipt: alert.receipt,
    since: formatTime(alert.since),
    text: describeAlert(alert),
    url: linkTo(alert, board),
  }));
  const body = JSON.stringify({
    type: alerts.length > 0 ? "notification.waiting" : "notification.test",
    timestamp: now.toISOString(),
    text: `${title}\n${plainText(notification)}`,
    data: { person, url: link, count: alerts.length, items },
  });
  const told = alerts.map(({ need, round, receipt, since }) => [need, round, receipt, since]);
  const id = `msg_${hash("sha256", told.length > 0 ? JSON.stringify([person, told]) : randomUUID()).slice(0, 32)}`;
  const headers = {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / SECOND)),
    "webhook-signature": new Webhook(secret).sign(id, now, body),
  };
  return { url, headers, body };
}

export function postFor(service: Service, notification: Notification, addressee: Addressee): Post {
  const { title, link } = notification;
  switch (service.type) {
    case "ntfy":
      return {
        url: service.url,
        headers: service.token ? { authorization: `Bearer ${service.token}` } : {},
        body: JSON.stringify({ topic: service.topic, title, message: plainText(notification), click: link }),
      };
    case "slack":
      return { url: service.url, body: JSON.stringify(slackBody(notification)) };
    case "telegram":
      return {
        url: telegramUrl(service, "sendMessage"),
        body: JSON.stringify({
          chat_id: service.chat,
          text: `${title}\n\n${plainText(notification)}`,
          link_preview_options: { is_disabled: true },
        }),
      };
    case "webhook":
      return webhookPost(service.url, service.secret, notification, addressee);
  }
}
