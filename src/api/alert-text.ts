// What a notification says. Each service gets the same plain text, and adds no markup to it.
import { own } from "../protocol/values.ts";
import { EFFECT_NOUNS } from "./effect-types.ts";
import type { AlertEffect, DueAlert } from "./notify.ts";

const MOST_NAMED = 5;
/** ntfy and Telegram take 4,096, and one of Slack's blocks 3,000. */
const MOST_BYTES = 2800;
const LONGEST_NAME = 60;
const LONGEST_LINK = 600;

export interface Notification {
  title: string;
  /** The first few things that wait. */
  lines: { text: string; link: string }[];
  /** Where a tap leads. */
  link: string;
  alerts: DueAlert[];
}

/**
 * A name that an agent may have chosen, with `·` for all that some app reads as a mention, a link or markup. Escaping
 * would not do, since apps make a link of any `example.com` that they show.
 */
export function inert(name: string): string {
  const characters = [...name];
  const kept = characters
    .slice(0, LONGEST_NAME)
    .join("")
    .replace(/[^\p{L}\p{N}/_.-]|\p{Default_Ignorable_Code_Point}/gu, "·")
    .replace(/(?<![\p{L}\p{N}])[/_-]|[/_-](?![\p{L}\p{N}])|(?<!\d)\.|\.(?!\d)/gu, "·");
  // A version keeps its dots, and what could be an IP address or a host does not.
  const isVersion = !/(\.[^./]*){3}|\.\d+\p{L}/u.test(kept);
  return `${isVersion ? kept : kept.replaceAll(".", "·")}${characters.length > LONGEST_NAME ? "…" : ""}`;
}

const counted = (count: number | undefined, noun: string) =>
  count ? [`${count} ${noun}${count === 1 ? "" : "s"}`] : [];

const placeOf = ({ place, ref }: AlertEffect) =>
  [ref, place].flatMap((name) => (name ? inert(name) : [])).join(" in ");

function describeReview(effects: AlertEffect[], where: string): string {
  const nouns = new Set(effects.map(({ type }) => own(EFFECT_NOUNS, type) ?? inert(type)));
  const { commits, files, added, deleted } = effects.find(({ size }) => size.files)?.size ?? {};
  const lines = added === undefined ? [] : [`+${added} −${deleted}`];
  const size = [...counted(commits, "commit"), ...counted(files, "file"), ...lines].join(", ");
  const flags = [...new Set(effects.flatMap(({ flags }) => flags))].slice(0, 12).map(inert).join(", ");
  return `${[...nouns].slice(0, 4).join(" and ") || "result"} to review, ${where}${size && ` (${size})`}.${flags && ` Flags: ${flags}.`}`;
}

export function describeAlert({ need, by, key = "", cause, effects, round, for: people }: DueAlert): string {
  const where = (effects[0] && placeOf(effects[0])) || inert(key);
  const what = {
    review: () => `${inert(by)}: ${describeReview(effects, where)}`,
    question: () => `${inert(by)} has a question, ${where}.`,
    trouble: () => `${inert(by)} needs a person, ${where}: ${cause}.`,
    hold: () => `${inert(by)} has put the broker on hold. Nothing lands until: waybill resume`,
  }[need]();
  const awaited = people.slice(0, 3).map(inert).join(" or ") || "somebody";
  return { first: "", reminder: "Reminder. ", operator: `No answer from ${awaited}. ` }[round] + what;
}

const percentEncoded = (character: string) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;

/** The page on which to act. `board` is the console's address. */
export function linkTo({ need, key }: DueAlert, board: string): string {
  if (key === undefined) return board;
  // An app would end the link at some of these, and read the rest as text.
  const spelt = encodeURIComponent(key.toWellFormed()).replace(/[!'()*._~]|-$/g, percentEncoded);
  const link = `${board}#/${need === "review" ? "review" : "operation"}?key=${spelt}`;
  return link.length > LONGEST_LINK ? board : link;
}

const TITLES = {
  review: "A review waits for you",
  question: "A question waits for you",
  trouble: "Work needs a person",
  hold: "The broker is on hold",
};

export const plainText = ({ lines }: Pick<Notification, "lines">) =>
  lines.map(({ text, link }) => `${text}\n${link}`).join("\n\n");

/** One message for any number of alerts. */
export function notificationOf(alerts: DueAlert[], board: string): Notification {
  const named = alerts
    .slice(0, MOST_NAMED)
    .map((alert) => ({ text: describeAlert(alert), link: linkTo(alert, board) }));
  const bytes = () => new TextEncoder().encode(plainText({ lines: named })).length;
  while (named.length > 1 && bytes() > MOST_BYTES) named.pop();
  const more = alerts.length - named.length;
  const only = alerts.length === 1 ? alerts[0] : undefined;
  return {
    title: only ? TITLES[only.need] : `${alerts.length} things wait for you`,
    lines: more > 0 ? [...named, { text: `And ${more} more.`, link: board }] : named,
    link: only ? linkTo(only, board) : board,
    alerts,
  };
}

export const testNotification = (board: string): Notification => ({
  title: "A test from Waybill",
  lines: [{ text: "You will be told here when something waits for you.", link: board }],
  link: board,
  alerts: [],
});
