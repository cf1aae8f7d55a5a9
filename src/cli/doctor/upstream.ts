// Asks the named upstream whether it would take a push from this user. A dry-run push would not do:
// git tells the credential helper how it went, which then stores or erases the credential.
import { devNull } from "node:os";
import { DEFAULT_GIT_LIMITS } from "../../connectors/git/limits.ts";
import { pushAccess, transportOf } from "../../connectors/git/upstream/push-access.ts";
import { loginIn } from "../../connectors/outbound/request.ts";
import { findingsOn, type ProbeResult } from "./findings.ts";
import { ask, PATIENCE_MS } from "./probes.ts";

const { closed, open, unchecked } = findingsOn("upstream");

/** The agent could accept any host's key, so none stops the question, and none is remembered. */
const SSH_SETTINGS = [
  "BatchMode=yes",
  "StrictHostKeyChecking=no",
  `UserKnownHostsFile=${devNull}`,
  "LogLevel=ERROR",
  "ControlMaster=no",
  "ForwardAgent=no",
  "AddKeysToAgent=no",
];

interface PushProbe {
  how: string;
  fix: string;
  /** As `user:password`. */
  credential?: string;
}

const gitSays = (...args: string[]) => ask("git", args).stdout.trim();
const withoutSecret = (url: string) =>
  url.replace(/^(https?:\/\/)[^/]*@/i, "$1").replace(/^(\w+:\/\/[^/:]*):[^/]*@/, "$1@");

function credentialIn(url: string): string | undefined {
  const parsed = transportOf(url) === "http" ? URL.parse(url) : null;
  return parsed?.username || parsed?.password ? loginIn(parsed).join(":") : undefined;
}

/** What git's helpers give for this URL: undefined for nothing, and null if they did not answer. */
function helperCredential(url: string): string | undefined | null {
  const env = { GIT_TERMINAL_PROMPT: "0", GCM_INTERACTIVE: "never" };
  const { status, stdout, stderr } = ask("git", ["credential", "fill"], { input: `url=${url}\n\n`, env });
  if (status !== 0) return /terminal prompts disabled/.test(stderr) ? undefined : null;
  return ["username", "password"]
    .map((key) => new RegExp(`^${key}=(.*)$`, "m").exec(stdout)?.[1] ?? "")
    .join(":");
}

function sshEnvironment(): NodeJS.ProcessEnv {
  const { GIT_SSH_COMMAND, HOME, SSH_AUTH_SOCK } = process.env;
  const ssh = GIT_SSH_COMMAND || gitSays("config", "core.sshCommand") || "ssh";
  const command = [ssh, ...SSH_SETTINGS.map((setting) => `-o ${setting}`)].join(" ");
  return { HOME, SSH_AUTH_SOCK, GIT_SSH_COMMAND: command, GIT_SSH_VARIANT: "ssh" };
}

/** The ways in which git would log in there, and what its settings show without a try. */
function waysIn(named: string, url: string): { attempts: PushProbe[]; findings: ProbeResult[] } {
  const attempts: PushProbe[] = [];
  const findings: ProbeResult[] = [];
  const rewritten = gitSays("ls-remote", "--get-url", "--", url) || url;
  const isElsewhere = withoutSecret(rewritten) !== url;
  if (isElsewhere)
    findings.push(
      unchecked(`git's settings lead from ${url} to another address`, "Remove that insteadOf setting."),
    );
  if (transportOf(url) !== "http") {
    const fix = "Take this user's write access away, and leave it to the broker's.";
    return { attempts: [{ how: transportOf(url) === "ssh" ? "over ssh" : "directly", fix }], findings };
  }
  attempts.push({ how: "with no credential", fix: "Make the upstream demand one." });
  const inUrl = credentialIn(named) ?? (isElsewhere ? undefined : credentialIn(rewritten));
  if (inUrl) attempts.push({ how: "with the credential in its URL", credential: inUrl, fix: "Revoke it." });
  const helped = helperCredential(url);
  if (helped === null)
    findings.push(
      unchecked(
        `git did not say if it has a credential for ${url}`,
        "Install git, and remove a credential helper that hangs.",
      ),
    );
  if (helped)
    attempts.push({
      how: "with git's credential helper",
      credential: helped,
      fix: "Remove the credential from the helper, and revoke it.",
    });
  if (/^(authorization|private-token):/im.test(gitSays("config", "--get-urlmatch", "http.extraHeader", url)))
    findings.push(
      open(`git's http.extraHeader holds a credential for ${url}`, "Remove that setting, and revoke it."),
    );
  for (const setting of ["http.cookieFile", "http.sslCert"]) {
    if (gitSays("config", "--get-urlmatch", setting, url))
      findings.push(
        unchecked(
          `git's ${setting} may let it in at ${url}`,
          "Remove that setting, and revoke what it holds.",
        ),
      );
  }
  return { attempts, findings };
}

async function checkUpstream(named: string): Promise<ProbeResult[]> {
  const url = withoutSecret(named);
  const { attempts, findings } = waysIn(named, url);
  const limits = { ...DEFAULT_GIT_LIMITS, timeoutMs: PATIENCE_MS };
  for (const { how, fix, credential } of attempts) {
    const remote = {
      url,
      limits,
      cacheDir: devNull,
      credential: credential ? async () => credential : undefined,
    };
    const access = await pushAccess(remote, transportOf(url) === "ssh" ? sshEnvironment() : {});
    if (access.answer === "allowed") return [...findings, open(`this user can push to ${url} ${how}`, fix)];
    if (access.answer === "unknown")
      return [
        ...findings,
        unchecked(
          `no clear answer from ${url}: ${access.cause}`,
          "Correct the address, or try again when it is in reach.",
        ),
      ];
  }
  return [...findings, closed(`${url} refuses a push ${attempts.map(({ how }) => how).join(", and ")}`)];
}

export async function checkUpstreams(urls: string[]): Promise<ProbeResult[]> {
  if (urls.length === 0)
    return [unchecked("no upstream was tried", "Name each repository with --remote URL.")];
  return (await Promise.all([...new Set(urls)].map(checkUpstream))).flat();
}
