// A handoff from its claim to its landing by `waybill work`, behind the wall, against the same change made with git alone.
import { sendHandoff } from "../../src/client/index.ts";
import type { Bench } from "../support/bench.ts";
import { counted } from "../support/bench.ts";
import { makeHome, serve } from "../support/home.ts";
import { durationOf, expectDecision, interleave, timeOnce } from "../support/measure.ts";
import { run } from "../support/processes.ts";
import { pathOf, type Shape, SMALL, startHost } from "../support/repositories.ts";

const EDIT = `date +%N > ${pathOf(0)}`;
const BY_HAND = `git clone -q -c http.extraHeader="Authorization: Bearer $TOKEN" "$URL" . && ${EDIT} && git add -A &&
  git -c user.name=builder -c user.email=builder@waybill.invalid commit -qm Edit && git push -q origin "HEAD:$BRANCH"`;

async function compare(bench: Bench, shape: Shape): Promise<void> {
  const upstream = await startHost(bench, shape);
  const served = await serve(bench, await makeHome(bench, { remotes: [upstream.remote] }));
  const { direct, worker } = await interleave(
    {
      direct() {
        const env = {
          TOKEN: upstream.token,
          URL: `${upstream.url}/direct.git`,
          BRANCH: bench.seeded.hex(16),
        };
        const cwd = bench.folder("clone");
        return timeOnce(() => run("sh", ["-c", BY_HAND], { cwd, env }));
      },
      async worker() {
        const key = `op-${bench.seeded.hex(16)}`;
        const assignment = {
          key,
          to: "builder",
          purpose: "Edit",
          paths: ["src/**"],
          push: { remote: "origin", branch: `agent/${key}` },
        };
        expectDecision(await sendHandoff(served.owner, assignment, { approve: true }), "RECORDED");
        const cwd = bench.folder("worker");
        return timeOnce(() => served.command("builder", ["work", "--once", "--", "sh", "-c", EDIT], { cwd }));
      },
    },
    bench.upTo(5, 3),
    1,
  );
  bench.report({
    name: `\`waybill work --once\`, from claim to landing: ${counted(shape.files)} files`,
    measured: `${durationOf(worker)}; git alone ${durationOf(direct)}`,
  });
  await served.stop();
}

export async function oneHandoff(bench: Bench): Promise<void> {
  await compare(bench, SMALL);
  await compare(bench, { files: bench.upTo(20_000), commits: 2000 });
}
