import { setTimeout as sleep } from "node:timers/promises";
import { send, verifyChain } from "./push.ts";
import type { Scene } from "./scene.ts";

const FIRST_LINE = /^(Sent|Claimed|Reported|Failed|Verified)|outcome_not_observed/;
const FOUR_STATES =
  /failed_outcome +audit[\s\S]*orphaned +changelog[\s\S]*waiting +version-flag[\s\S]*verified +summary/;

export async function restartsDemo(scene: Scene): Promise<void> {
  const report = (key: string, purpose: string, ...flags: string[]) =>
    scene.play(
      "owner",
      ["waybill", "send", "builder", purpose, "--key", key, "--expect", `${key}.md`, ...flags],
      { only: /^$/ },
    );
  const agent = (words: string, code = 0) =>
    scene.play("builder", ["waybill", ...words.split(" ")], { code, only: FIRST_LINE });
  async function deliver(key: string): Promise<void> {
    await agent(`claim ${key}`);
    scene.write(`${key}.md`, `# The ${key}\n`);
    await agent(`complete ${key} --attach ${key}.md`);
    await agent(`wait ${key}`);
  }

  scene.step("A sender delegates four pieces of work, and exits");
  await report("changelog", "Write the changelog", "--ack-limit", "2s");
  const orphanedAt = Date.now() + 2100;
  await report("summary", "Summarise the logs");
  await report("audit", "Audit the licences");
  await scene.play("owner", send("version-flag", "Add a --version flag", "agent/version"), { only: /^$/ });
  // Once the agent is busy, work that it has not taken counts as queued behind the rest.
  await sleep(Math.max(0, orphanedAt - Date.now()));
  await scene.run("owner", ["waybill", "status"]);

  scene.step(
    "The agent delivers one, stages a push for another, only says that it did the third, and never sees the fourth",
  );
  await deliver("summary");
  await agent("claim version-flag --clone work");
  await scene.commit(
    "builder",
    "work",
    "src/version.js",
    'export const version = "1.0.0";\n',
    "Add --version",
  );
  await scene.play("builder", ["git", "push"], { cwd: "work", code: 1, says: /staged/, only: /Staged/ });
  await agent("claim audit");
  await agent("complete audit");
  await agent("wait audit", 2);

  scene.step("The broker is killed, and started again");
  await scene.stopBroker("SIGKILL");
  scene.remark("SIGKILL: no process that took part is left.");
  await scene.serve();

  scene.step("The receipts still tell the four apart");
  await scene.play("owner", ["waybill", "status"], { code: 2, says: FOUR_STATES });

  scene.step("A wait is never retried. The orphan gets one bounded recovery");
  await scene.play("operator", ["waybill", "recover", "version-flag", "--yes"], {
    code: 2,
    says: /never recovered/,
    only: /Refused|never/,
  });
  await scene.play("operator", ["waybill", "recover", "changelog", "--yes"]);
  await deliver("changelog");
  await scene.play("owner", ["waybill", "show", "changelog"], {
    says: /changelog is verified/,
    only: /^(changelog|Attempt| {2}\d{4})/,
  });
  await verifyChain(scene);
}
