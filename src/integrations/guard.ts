import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, isAbsolute, resolve } from "node:path";
import { commandsIn } from "./shell-words.ts";

/** What may stand before the program that a command runs. */
const PREFIX =
  /^(\w+=.*|-.*|\d+[smh]?|[!{]|if|then|else|do|while|until|env|sudo|command|exec|time|timeout|nohup|xargs)$/s;
const TAKES_VALUE = [
  "-C",
  "-c",
  "-o",
  "-R",
  "-P",
  "--prefix",
  "--push-option",
  "--git-dir",
  "--work-tree",
  "--receive-pack",
  "--exec",
];

const WITH_NO_TICKET =
  "Commit on a branch and run git push origin BRANCH. If it is staged, run waybill wait.";
const WITH_TICKET = `Call its claim tool, commit in the folder that it gives, and call propose; git push in that folder does the same. \
With no handoff in its inbox, call start, or ask a person to send one.`;

const operandsOf = (args: string[]) =>
  args.filter((arg, index) => !arg.startsWith("-") && !TAKES_VALUE.includes(args[index - 1] ?? ""));

/** Undefined where only running the script would tell. */
type Folder = string | undefined;

const isLiteral = (word: string) => !/[$`*?{]|^~/.test(word);
/** These change where a push goes, or from which repository. */
const REDIRECTS =
  /^(--git-dir|--work-tree|--config-env|--chdir|GIT_(DIR|WORK_TREE|CONFIG\w*)=|(remote|url|branch)\..*=)/;

function enter(dir: Folder, word = "~"): Folder {
  const path = word.replace(/^(~|\$HOME|\$\{HOME\})(?=\/|$)/, homedir);
  if (!isLiteral(path) || path === "-") return undefined;
  return isAbsolute(path) ? path : dir && resolve(dir, path);
}

async function askGit(dir: string, ...args: string[]): Promise<string> {
  const { tryGit } = await import("../client/git.ts");
  return (await tryGit(dir, args)).stdout.trim();
}

/** Where a push to a remote or an address would go. Undefined if git does not know of such a remote. */
async function pushUrlOf(dir: string, named: string | undefined): Promise<string | undefined> {
  const usual = async () =>
    askGit(
      dir,
      "for-each-ref",
      "--format=%(push:remotename)",
      (await askGit(dir, "symbolic-ref", "HEAD")) || "HEAD",
    );
  const remote = named ?? ((await usual()) || "origin");
  if (/[/:]/.test(remote)) return askGit(dir, "ls-remote", "--get-url", "--", remote);
  return (await askGit(dir, "remote", "get-url", "--push", "--all", "--", remote)) || undefined;
}

/** A claim or the wall marks it so in git's settings. */
const isBrokers = async (dir: string, url: string) =>
  (await askGit(dir, "config", `http.${url}.waybill`)) === "true";

async function adviceIn(dir: string): Promise<string> {
  const url = (await pushUrlOf(dir, "origin")) ?? "";
  const hasNoTicket = /\/repos\/[^/]+$/.test(url) && (await isBrokers(dir, url));
  const way = hasNoTicket ? WITH_NO_TICKET : WITH_TICKET;
  return `Changes leave this machine only through Waybill, which holds the credentials. ${way}`;
}

/** `mayHaveChanged` says that the script has changed git's remotes by now. */
async function isDirectPush(args: string[], cwd: Folder, mayHaveChanged: boolean): Promise<boolean> {
  const [action, ...operands] = operandsOf(args);
  const isSubtree = action === "subtree" && operands[0] === "push";
  if (action === "send-pack") return true;
  if ((action !== "push" && !isSubtree) || args.some((arg) => /^(--dry-run|-n|--help|-h)$/.test(arg)))
    return false;
  const before = args.slice(0, args.indexOf("push"));
  const dir = before.reduce((at, arg, index) => (before[index - 1] === "-C" ? enter(at, arg) : at), cwd);
  const named =
    operands[isSubtree ? 1 : 0] ?? args.find((arg) => arg.startsWith("--repo="))?.slice("--repo=".length);
  if (named === "." || (named !== undefined && !isLiteral(named))) return false;
  const isAddress = /[/:]/.test(named ?? "");
  if (
    dir === undefined ||
    !existsSync(dir) ||
    before.some((arg) => REDIRECTS.test(arg)) ||
    (mayHaveChanged && !isAddress)
  )
    return false;
  const url = await pushUrlOf(dir, named);
  return url !== undefined && !(await isBrokers(dir, url));
}

/** Behind the wall, `gh` is Waybill's own, whose merge is staged for a person. */
const isOwnGh = () => Boolean(process.env.WAYBILL_WALL);

async function faultIn(script: string, cwd: Folder): Promise<string | undefined> {
  let dir = cwd;
  let mayHaveChanged = false;
  let previousEnd = "";
  const outer: Folder[] = [];
  for (const { words, end } of commandsIn(script)) {
    const start = words.findIndex((word) => !PREFIX.test(word));
    const [path = "", ...args] = start < 0 ? [] : words.slice(start);
    const program = basename(path);
    const isRedirected = (program === "export" || start < 0 ? words : words.slice(0, start)).some((word) =>
      REDIRECTS.test(word),
    );
    if (/^(cd|pushd|popd)$/.test(program) && !["|", "&"].includes(end) && previousEnd !== "|") {
      const isCertain =
        program !== "popd" && previousEnd !== "||" && !/^(then|else|do)$/.test(words[0] ?? "");
      dir = isCertain ? enter(dir, args.at(-1)) : undefined;
    }
    if (isRedirected && program !== "git") dir = undefined;
    if (program === "git" && !isRedirected) {
      if (await isDirectPush(args, dir, mayHaveChanged)) return "This push does not go to the Waybill broker";
      const [action = "", ...operands] = operandsOf(args);
      mayHaveChanged ||=
        ["remote", "config"].includes(action) &&
        operands.some((word) => /^(add|set-url|rename|(remote|url)\..*)$/.test(word));
    }
    mayHaveChanged ||= program === "waybill" && args.some((word) => word === "claim" || word === "start");
    if (program === "gh" && operandsOf(args).slice(0, 2).join(" ") === "pr merge" && !isOwnGh())
      return "A merge is a person's decision";
    const inner = /^((ba|da|z)?sh|eval)$/.test(program) && (await faultIn(args.at(-1) ?? "", dir));
    if (inner) return inner;
    if (end === "(") outer.push(dir);
    if (end === ")" && outer.length > 0) dir = outer.pop();
    previousEnd = end;
  }
  return undefined;
}

/**
 * What to tell an agent whose shell command is known to push or merge around the broker. What cannot be known is let by.
 * This is guidance for an honest mistake. What stops a determined agent is that it has no credential.
 */
export async function guidanceFor(script: string, cwd: string): Promise<string | undefined> {
  const fault = /push|merge|send-pack/.test(script) && (await faultIn(script, cwd));
  return fault ? `${fault}, so it was not run. ${await adviceIn(cwd)}` : undefined;
}
