import { expectTip, send, verifyChain } from "./push.ts";
import type { Ran, Scene } from "./scene.ts";

/** Shows the winner and then the loser, and gives the winner's place. There must be one of each. */
function decideRace(scene: Scene, [first, second]: [Ran, Ran], refusal: RegExp, only: RegExp): 0 | 1 {
  const [winner, loser] = first.code === 0 ? [first, second] : [second, first];
  scene.show(scene.expect(winner, 0), only);
  scene.show(scene.expect(loser, 2, refusal), only);
  return winner === first ? 0 : 1;
}

export async function raceDemo(scene: Scene): Promise<void> {
  scene.step("Two agent processes claim one handoff at the same moment");
  await scene.play("owner", send("red", "Make the banner red", "agent/banner"));
  const claim = (key: string, dir: string) => scene.run("builder", ["waybill", "claim", key, "--clone", dir]);
  const claims = await Promise.all([claim("red", "one"), claim("red", "two")]);
  const redClone =
    decideRace(scene, claims, /idempotency_key_reserved/, /^(Claimed|Refused)|reserved/) === 0
      ? "one"
      : "two";

  scene.step("Two handoffs each stage a push to the same branch");
  await scene.play("owner", send("blue", "Make the banner blue", "agent/banner"));
  scene.expect(await claim("blue", "three"), 0);
  async function stage(colour: string, cwd: string): Promise<string> {
    const commit = await scene.commit(
      "builder",
      cwd,
      "src/banner.js",
      `export const colour = "${colour}";\n`,
      `Make it ${colour}`,
    );
    await scene.play("builder", ["git", "push"], { cwd, code: 1, says: /staged/, only: /Staged/ });
    return commit;
  }
  const [red, blue] = [await stage("red", redClone), await stage("blue", "three")];

  scene.step("Both are approved at the same moment. The compare-and-swap lets one land");
  const approve = (key: string, commit: string) =>
    scene.run("owner", ["waybill", "approve", key, "--commit", commit]);
  const approvals = await Promise.all([approve("red", red), approve("blue", blue)]);
  const winner = decideRace(scene, approvals, /non_fast_forward/, /^(Landed|Refused)|non_fast_forward/);
  await expectTip(
    scene,
    "agent/banner",
    winner === 0 ? red : blue,
    `the ${winner === 0 ? "red" : "blue"} one, and nothing of the other`,
  );

  scene.step("The loser keeps its claim, and the chain holds both outcomes");
  await scene.play("owner", ["waybill", "status"], { says: /working[\s\S]*verified/ });
  await verifyChain(scene);
}
