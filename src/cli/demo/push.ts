import { readFileSync } from "node:fs";
import { join } from "node:path";
import { WaybillError } from "../../protocol/errors.ts";
import type { Scene } from "./scene.ts";

export const VERIFY = ["waybill", "receipts", "verify", "receipts.ndjson", "--key", "H/broker.pub.json"];

export function send(key: string, purpose: string, branch: string): string[] {
  return [
    "waybill",
    "send",
    "builder",
    purpose,
    "--push",
    `origin:${branch}`,
    "--paths",
    "src/**",
    "--key",
    key,
  ];
}

export async function expectTip(scene: Scene, branch: string, commit: string, whose: string): Promise<void> {
  const tip = await scene.tipOf(branch);
  if (tip !== commit)
    throw new WaybillError("demo_failed", `${branch} should be at ${commit}, but is at ${tip || "nothing"}`);
  scene.remark(`In the repository itself, ${branch} is at ${tip.slice(0, 12)}: ${whose}.`);
}

export async function verifyChain(scene: Scene): Promise<void> {
  const exported = scene.expect(await scene.run("owner", ["waybill", "receipts", "export"]), 0);
  scene.write("receipts.ndjson", exported.output);
  scene.show({ ...exported, line: `${exported.line} > receipts.ndjson`, output: "" });
  await scene.play("owner", VERIFY);
}

/** The main job, and the refusals around it. */
export async function pushDemo(scene: Scene): Promise<void> {
  scene.step("A person signs a handoff, and the agent claims it");
  await scene.play("owner", send("version-flag", "Add a --version flag", "agent/version"));
  await scene.play("builder", ["waybill", "claim", "version-flag", "--clone", "work"]);

  scene.step("A second claim of the same work is refused");
  await scene.play("builder", ["waybill", "claim", "version-flag", "--clone", "twice"], {
    code: 2,
    says: /idempotency_key_reserved/,
    only: /Refused|reserved/,
  });

  scene.step("The agent cannot push to the repository by itself");
  const commit = await scene.commit(
    "builder",
    "work",
    "src/cli.js",
    'console.log(process.argv[2] === "--version" ? "1.0.0" : "hello");\n',
    "Add --version",
  );
  await scene.play("builder", ["git", "push", scene.upstreamUrl], {
    cwd: "work",
    code: 128,
    says: /could not read Username|Authentication failed/,
  });

  scene.step("Through the broker, a push that strays outside src/ is refused");
  await scene.commit("builder", "work", "deploy.sh", "echo deploying\n", "Deploy as well");
  await scene.play("builder", ["git", "push"], { cwd: "work", code: 1, says: /path_outside_scope/ });

  scene.step("A push in scope is staged, until a person has read it and signed for it");
  await scene.play("builder", ["git", "reset", "--quiet", "--hard", "HEAD~"], { cwd: "work" });
  await scene.play("builder", ["git", "push"], { cwd: "work", code: 1, says: /staged/ });
  await scene.play("owner", ["waybill", "approve", "version-flag", "--commit", commit], {
    says: /Landed/,
    only: /^(commit|Push|Landed| {4}[-+]| {2}src)/,
  });
  await expectTip(scene, "agent/version", commit, "exactly what was approved");

  scene.step("If the branch moves after staging, nothing lands");
  await scene.quietly("owner", send("help-flag", "Add a --help flag", "agent/help"));
  await scene.quietly("builder", ["waybill", "claim", "help-flag", "--clone", "help"]);
  const stale = await scene.commit(
    "builder",
    "help",
    "src/help.js",
    'export const help = "usage: cli";\n',
    "Add --help",
  );
  await scene.play("builder", ["git", "push"], { cwd: "help", code: 1, says: /staged/, only: /Staged/ });
  const theirs = await scene.commit(
    "colleague",
    "colleague",
    "src/usage.js",
    "export const usage = 1;\n",
    "Start on --help",
  );
  await scene.play("colleague", ["git", "push", "--quiet", "../upstream/project.git", "HEAD:agent/help"], {
    cwd: "colleague",
  });
  await scene.play("owner", ["waybill", "approve", "help-flag", "--commit", stale], {
    code: 2,
    says: /non_fast_forward/,
  });
  await expectTip(scene, "agent/help", theirs, "the colleague's work is safe");

  scene.step("Every decision left a signed receipt, and the chain verifies with no broker");
  await scene.play("owner", ["waybill", "status"]);
  await verifyChain(scene);

  scene.step("One edited byte breaks it");
  const receipts = readFileSync(join(scene.dir, "receipts.ndjson"), "utf8");
  scene.write("receipts.ndjson", receipts.replace("deploy.sh", "deploy.sx"));
  scene.remark("In the receipt of the refused push, deploy.sh becomes deploy.sx.");
  await scene.play("owner", VERIFY, { code: 2 });
}
