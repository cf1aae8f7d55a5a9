import { homedir } from "node:os";
import { basename, resolve } from "node:path";
import { commandsIn } from "./shell-words.ts";

/** What may stand before the program that a command runs. */
const PREFIX =
  /^(\w+=.*|-.*|\d+[smh]?|[!{]|if|then|else|do|while|until|env|sudo|command|exec|time|timeout|nohup|xargs)$/s;
const TAKES_VALUE = [
  "-C",
  "-c",
  "-o",
  "-R",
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

const enter = (dir: string, path = "~") => resolve(dir, path.replace(/^(~|\$HOME)(?=\/|$)/, homedir));

/** A remote's URL, if a claim or the wall has marked it in git's settings as the broker's. */
async function brokerUrlOf(dir: string, named: string | undefined): Promise<string | undefined> {
  const { tryGit } = await import("../client/git.ts");
  const ask = async (...args: string[]) => (await tryGit(dir, args)).stdout.trim();
  const usual = async () =>
    ask("for-each-ref", "--format=%(push:remotename)", (await ask("symbolic-ref", "HEAD")) || "HEAD");
  const url = await ask("remote", "get-url", "--push", "--all", "--", named ?? ((await usual()) || "origin"));
  return url !== "" && (await ask("config", `http.${url}.waybill`)) === "true" ? url : undefined;
}

async function adviceIn(dir: string): Promise<string> {
  const hasNoTicket = /\/repos\/[^/]+$/.test((await brokerUrlOf(dir, "origin")) ?? "");
  const way = hasNoTicket ? WITH_NO_TICKET : WITH_TICKET;
  return `Changes leave this machine only through Waybill, which holds the credentials. ${way}`;
}

async function isDirectPush(args: string[], cwd: string): Promise<boolean> {
  const [action, remote] = operandsOf(args);
  if (action !== "push") return action === "send-pack" || (action === "subtree" && remote === "push");
  const before = args.slice(0, args.indexOf("push"));
  const dir = before.reduce((at, arg, index) => (before[index - 1] === "-C" ? enter(at, arg) : at), cwd);
  const repo = args.find((arg) => arg.startsWith("--repo="))?.slice("--repo=".length);
  return !(await brokerUrlOf(dir, remote ?? repo));
}

/**
 * What to tell an agent whose shell command would push or merge around the broker, if it would.
 * This is guidance for an honest mistake. What stops a determined agent is that it has no credential.
 */
export async function guidanceFor(script: string, cwd: string): Promise<string | undefined> {
  if (!/push|merge|send-pack/.test(script)) return undefined;
  let dir = cwd;
  for (const words of commandsIn(script)) {
    const [path = "", ...args] = words.slice(
      Math.max(
        0,
        words.findIndex((word) => !PREFIX.test(word)),
      ),
    );
    const program = basename(path);
    if (program === "cd" || program === "pushd") dir = enter(dir, args.at(-1));
    if (program === "git" && (await isDirectPush(args, dir)))
      return `This push does not go to the Waybill broker, so it was not run. ${await adviceIn(cwd)}`;
    if (program === "gh" && operandsOf(args).slice(0, 2).join(" ") === "pr merge")
      return `A merge is a person's decision, so it was not run. ${await adviceIn(cwd)}`;
    const inner = /^((ba|da|z)?sh|eval)$/.test(program) && (await guidanceFor(args.at(-1) ?? "", dir));
    if (inner) return inner;
  }
  return undefined;
}
