import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { isDeletion } from "../../api/wording.ts";
import { exchange, judgeAnswer } from "../../connectors/exchange.ts";
import type { Operation } from "../../decide/core/operation.ts";
import {
  expectedOf,
  recordVerdict,
  takeVerification,
  type VerifierFinding,
} from "../../decide/work/complete.ts";
import { type Expectation, parseExpectation } from "../../lifecycle/expectation.ts";
import { causeOf } from "../../node/files.ts";
import { openWorkspace, resolveInside } from "../../node/workspace.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { SECOND } from "../../protocol/time.ts";
import { own } from "../../protocol/values.ts";
import { type Broker, decide } from "../context.ts";
import { type HttpVerifier, millisecondsOf, type Settings, type TestVerifier } from "../home/settings.ts";
import { readStoredFile } from "../work/attachments.ts";

const VERIFIED: VerifierFinding = { outcome: "verified", cause: "observed" };
const failed = (cause: string): VerifierFinding => ({ outcome: "failed", cause });
const unreachable = (cause: string): VerifierFinding => ({ outcome: "unreachable", cause });

/** Commands and URLs are the operator's. A sender only chooses among them by name. */
function definitionOf(
  { tests, conditions }: Settings,
  expectation: Expectation,
): TestVerifier | HttpVerifier | undefined {
  if (expectation.kind === "test") return own(tests, expectation.name);
  return expectation.kind === "http" ? own(conditions, expectation.name) : undefined;
}

export function verifierFaults(
  settings: Settings,
  expected: string | undefined,
  hasEffects: boolean,
): Reason[] {
  const expectation = expected === undefined ? undefined : parseExpectation(expected);
  if (expectation?.kind === "effects" && !hasEffects)
    return [reason("verifier_unknown", "no effect is planned")];
  const isNamed = expectation?.kind === "test" || expectation?.kind === "http";
  return isNamed && !definitionOf(settings, expectation)
    ? [reason("verifier_unknown", `the operator has not defined ${expected}`)]
    : [];
}

/** Looks for the promised outcome of work that was reported complete, and records what it finds. */
export async function verifyOutcome(broker: Broker, due: Operation): Promise<void> {
  const { key } = due;
  const expectation = parseExpectation(expectedOf(due) ?? "");
  const definition = definitionOf(broker.home.settings, expectation);
  const timeoutMs = millisecondsOf(definition?.timeout, expectation.kind === "test" ? "100s" : "10s");
  const operation = await decide(broker, takeVerification, { key, leaseMs: timeoutMs + 10 * SECOND });
  if (!operation?.verification) return;
  const finding = await run(broker, operation, expectation, definition, timeoutMs).catch((error) => {
    broker.log.error({ key, cause: causeOf(error.cause ?? error) }, "a verifier could not run");
    return unreachable("could not be reached");
  });
  await decide(broker, recordVerdict, { key, completion: operation.verification.completion, finding });
}

async function run(
  broker: Broker,
  operation: Operation,
  expectation: Expectation,
  definition: TestVerifier | HttpVerifier | undefined,
  timeoutMs: number,
): Promise<VerifierFinding> {
  if (expectation.kind === "file") return findFile(broker, operation, expectation);
  if (!definition) return unreachable("no longer defined");
  return "command" in definition
    ? runTest(broker, operation, definition, timeoutMs)
    : testCondition(broker, operation, definition, timeoutMs);
}

function findFile(
  { home }: Broker,
  { handedIn }: Operation,
  { path, sha256 }: Expectation & { kind: "file" },
): VerifierFinding {
  const judge = (bytes: number, file: { sha256: string | undefined }) => {
    if (bytes === 0) return failed("the file is empty");
    if (sha256 === undefined) return VERIFIED;
    const digest = file.sha256;
    if (digest === undefined) return unreachable("the file cannot be read");
    return digest === sha256 ? VERIFIED : failed("the file has another digest");
  };
  const attached = handedIn?.find((file) => file.path === path);
  if (attached) return judge(attached.bytes, attached);
  const { workspace } = home.settings;
  if (workspace === undefined) return failed("the file was not handed in");
  const root = home.path(workspace);
  if (!statSync(root).isDirectory()) return unreachable("the workspace is not a folder");
  const real = resolveInside(root, path);
  // Any other error, such as a folder that may not be read, leaves it unknown whether the file is there.
  const stats = real === undefined ? undefined : statSync(real, { throwIfNoEntry: false });
  if (!stats?.isFile()) return failed("the file is absent");
  const found = openWorkspace(root).find(path);
  return typeof found === "string" ? unreachable("the file cannot be read") : judge(stats.size, found);
}

function factsOf({ key, executed }: Operation) {
  const landed = executed?.map(({ pins }) => pins).filter((pins) => pins.commit && !isDeletion(pins)) ?? [];
  // A tag has a commit too, and stands in only where no branch was pushed.
  const { branch = "", commit = "" } = landed.findLast((pins) => pins.branch) ?? landed.at(-1) ?? {};
  return { key, branch, commit };
}

async function runTest(
  broker: Broker,
  operation: Operation,
  test: TestVerifier,
  timeoutMs: number,
): Promise<VerifierFinding> {
  const files = mkdtempSync(join(tmpdir(), "waybill-verify-"));
  try {
    for (const { path, sha256 } of operation.handedIn ?? []) {
      const target = resolveInside(files, path);
      if (target === undefined) continue;
      mkdirSync(dirname(target), { recursive: true });
      await writeFile(target, readStoredFile(broker, operation.key, sha256));
    }
    const { key, branch, commit } = factsOf(operation);
    const env = {
      PATH: process.env.PATH,
      WAYBILL_KEY: key,
      WAYBILL_BRANCH: branch,
      WAYBILL_COMMIT: commit,
      WAYBILL_FILES: files,
    };
    const [program, ...args] = test.command;
    const cwd = test.cwd === undefined ? files : broker.home.path(test.cwd);
    return await new Promise((resolve, reject) => {
      // In a process group of its own, so that a time-out ends whatever it started.
      const child = spawn(program, args, { cwd, env, stdio: "ignore", detached: true });
      const timer = setTimeout(() => child.pid && process.kill(-child.pid, "SIGKILL"), timeoutMs);
      child.on("error", reject).on("close", (code) => {
        clearTimeout(timer);
        if (code === null) resolve(unreachable("the test was ended before it finished"));
        else resolve(code === 0 ? VERIFIED : failed(`the test exited with ${code}`));
      });
    });
  } finally {
    rmSync(files, { recursive: true, force: true });
  }
}

async function testCondition(
  broker: Broker,
  operation: Operation,
  condition: HttpVerifier,
  timeoutMs: number,
): Promise<VerifierFinding> {
  const facts: Record<string, string> = factsOf(operation);
  const fill = (template: string, encode: (text: string) => string) =>
    template.replace(/\{(key|branch|commit)\}/g, (_, name: string) => encode(facts[name] ?? ""));
  const { credential_file, contains, status } = condition;
  const headers: Record<string, string> =
    credential_file === undefined ? {} : { authorization: `Bearer ${broker.home.secret(credential_file)}` };
  const answer = await exchange({
    method: "GET",
    url: fill(condition.url, encodeURIComponent),
    headers,
    timeoutMs,
  });
  const { holds, cause } = judgeAnswer(answer, { status, contains: contains && fill(contains, String) });
  if (holds === undefined) return unreachable(answer.status === undefined ? "could not be reached" : cause);
  return holds ? VERIFIED : failed(cause);
}
