import { type Command, Option } from "commander";
import type { Issue } from "../../api/forge.ts";
import { describeIssue, describeIssues, notOurs } from "../../api/forge-wording.ts";
import { wholeNumber } from "../arguments.ts";
import { ISSUE_FIELDS, type IssueFacts } from "./fields.ts";
import { addJsonOptions, fieldsAsked, picked, print } from "./printing.ts";
import {
  acting,
  addBodyOptions,
  type BodyFlags,
  badOption,
  comment,
  type Dialect,
  type ForgeFlags,
  found,
  remark,
  type Session,
} from "./session.ts";

const MOST_LISTED = 500;

export interface ListFlags<State> extends ForgeFlags {
  state: State;
  limit: number;
  author?: string;
  assignee?: string;
  label?: string[];
  search?: string;
}

export function addListOptions(command: Command, states: string[]): Command {
  const labels = (text: string, earlier: string[] = []) => [...earlier, ...text.split(",")];
  return command
    .alias("ls")
    .addOption(
      new Option("-s, --state <state>", "list only those in this state").choices(states).default("open"),
    )
    .option("-L, --limit <n>", "list at most this many", wholeNumber(1, 1_000_000), 30)
    .option("-A, --author <login>", "only those by this author")
    .option("-a, --assignee <login>", "only those assigned to this person")
    .option("-l, --label <name>", "only those with this label; can be repeated", labels)
    .option("-S, --search <words>", "only those whose title or body has all these words");
}

/** What to ask the broker for, and how to narrow its answer by what it does not filter by. */
export function listingFor<Item extends Omit<Issue, "state">>(
  { limit, author, assignee, label: labels, search = "" }: ListFlags<string>,
  fits?: (item: Item) => boolean,
) {
  if ([author, assignee].includes("@me"))
    throw badOption("@me is nobody here, since you have no login at the forge");
  const words = search.toLowerCase().match(/[^\s"]+/g) ?? [];
  const qualifier = words.find((word) => /^-?[a-z-]+:[^:]/.test(word));
  if (qualifier)
    throw badOption(`--search takes plain words, not ${qualifier}; use --state, --author or --label`);
  const isWanted = (item: Item) =>
    words.every((word) => `${item.title}\n${item.body}`.toLowerCase().includes(word)) &&
    (!assignee || item.assignees.some((login) => login.toLowerCase() === assignee.toLowerCase())) &&
    (fits?.(item) ?? true);
  const isNarrowed = words.length > 0 || assignee || fits;
  return {
    asked: { limit: isNarrowed ? MOST_LISTED : Math.min(limit, MOST_LISTED), author, labels },
    narrow(items: Item[]): Item[] {
      const kept = items.filter(isWanted).slice(0, limit);
      if (items.length === MOST_LISTED && kept.length < limit)
        remark(`Only the latest ${MOST_LISTED} were read.`);
      return kept;
    },
  };
}

export function listed(items: Parameters<typeof describeIssues>[0], what: string): string {
  remark(items.length > 0 ? notOurs("The titles") : `No ${what} match.`);
  return describeIssues(items);
}

async function view(session: Session, flags: ForgeFlags & { comments?: boolean }, named = ""): Promise<void> {
  const names = fieldsAsked(session, flags, ISSUE_FIELDS);
  const asked = { ...(await session.issue(named)), comments: flags.comments || names.includes("comments") };
  const answer = found(await session.client.call("issue", asked));
  const { issue: item, comments } = answer;
  print(flags, {
    answer,
    fields: () => picked(names, ISSUE_FIELDS, { item, comments }),
    text: () => describeIssue(item, comments),
  });
}

async function list(session: Session, flags: ListFlags<"open" | "closed" | "all">): Promise<void> {
  const { client, scope } = session;
  const names = fieldsAsked(session, flags, ISSUE_FIELDS);
  const { asked, narrow } = listingFor<Issue>(flags);
  const answer = found(await client.call("issues", { ...scope, ...asked, state: flags.state }));
  answer.issues = narrow(answer.issues);
  const facts: IssueFacts[] = answer.issues.map((item) => ({ item }));
  for (const each of names.includes("comments") ? facts : []) {
    const whole = found(await client.call("issue", { ...scope, number: each.item.number, comments: true }));
    each.comments = whole.comments;
    answer.unread.push(...whole.unread);
  }
  print(flags, {
    answer,
    fields: () => facts.map((each) => picked(names, ISSUE_FIELDS, each)),
    text: () => listed(answer.issues, "issues"),
  });
}

export function defineIssue(parent: Command, dialect: Dialect): void {
  const one = (name: string, summary: string) =>
    parent.command(name).description(summary).argument("<issue>", "its number or address");
  const viewing = one("view", "read an issue").option("-c, --comments", "with its comments");
  acting(addJsonOptions(viewing, ISSUE_FIELDS), dialect, view);
  const listing = addListOptions(parent.command("list").description("list issues"), [
    "open",
    "closed",
    "all",
  ]);
  acting(addJsonOptions(listing, ISSUE_FIELDS), dialect, list);
  acting(
    addBodyOptions(one("comment", "ask to post a comment, which a person must approve"), "the comment"),
    dialect,
    async (session, flags: BodyFlags, named = "") => comment(session, flags, await session.issue(named)),
  );
}
