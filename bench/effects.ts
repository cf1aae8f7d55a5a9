// What a broker does to other systems beside a push, each against the same requests made directly.
import { setTimeout as sleep } from "node:timers/promises";
import { approveReview, followReceipts, waitFor } from "../src/client/index.ts";
import type { Reply } from "../src/mcp/tool.ts";
import { builtinCrypto } from "../src/node/crypto.ts";
import { canonical } from "../src/protocol/canonical.ts";
import { SECOND } from "../src/protocol/time.ts";
import { mcpOverHttp, mcpOverStdio, type Way } from "./calls.ts";
import { type Case, commandCase, compareWith, prepared } from "./cases.ts";
import { MANY } from "./claiming.ts";
import { agedHome } from "./fill.ts";
import type { Bench, Suite } from "./frame.ts";
import { makeHome, type Served, serve } from "./home.ts";
import { expectDecision, timeEach, times } from "./measure.ts";
import { git } from "./processes.ts";
import { directPusher, gatedPusher, pushLaps, SMALL, startHost, type Upstream } from "./repositories.ts";
import {
  carryOut,
  claimedRequest,
  connectEndpoints,
  connectWebhook,
  plannedRequest,
  reviewOf,
  startTargets,
  type Targets,
} from "./targets.ts";
import { compareWrites, runsOfEach } from "./writes.ts";

const REPOSITORY = "/repos/owner/gated";
/** Until it has passed, nobody may settle a send. */
const DEADLINE_SECONDS = 2;
/** Followers of the whole ledger look at most every 20 ms. After a lull they look at once. */
const LULL_MS = 50;

interface Scene {
  bench: Bench;
  served: Served;
  targets: Targets;
  ways: Way[];
}

/** A case whose work the broker does. */
const atBroker = (
  { bench, served }: Pick<Scene, "bench" | "served">,
  prepare: () => Promise<() => unknown>,
): Case => ({
  lap: prepared(bench.upTo(8), prepare),
  peakMb: served.peakMb,
});

async function requests(scene: Scene): Promise<void> {
  const { bench, served, targets, ways } = scene;
  const cwd = bench.folder("worker");
  const claimed = () => claimedRequest(bench, served, cwd);
  async function staged() {
    const proposal = await claimed();
    expectDecision(await served.builder.call("propose", proposal), "STAGED");
    return reviewOf(served, proposal.key);
  }
  const direct = prepared(bench.upTo(8), async () => {
    const id = bench.seeded.hex(32);
    return () =>
      targets
        .direct("/refunds", { amount: 1 }, { "idempotency-key": id })
        .then(() => targets.direct(`/refunds/${id}`));
  });
  const tools = ways.map(({ name, call, peakMb }) => {
    const lap = prepared(bench.upTo(8), async () => {
      const proposal = await plannedRequest(bench, served);
      const { claim_token } = expectDecision(await call("claim", { key: proposal.key }), "ACCEPT") as Reply;
      return async () => expectDecision(await call("propose", { ...proposal, claim_token }), "STAGED");
    });
    return [`propose a request, ${name}`, { lap, peakMb }];
  });
  await compareWith(
    bench,
    { name: "a direct request, and a read that confirms it", unit: "a direct request", lap: direct },
    {
      "propose a request, client": atBroker(scene, async () => {
        const proposal = await claimed();
        return async () => expectDecision(await served.builder.call("propose", proposal), "STAGED");
      }),
      ...Object.fromEntries(tools),
      "approve, send and confirm it, client": atBroker(scene, async () => {
        const review = await staged();
        return async () => expectDecision((await approveReview(served.owner, review))[0] ?? {}, "EXECUTED");
      }),
      "all of it, from proposal to receipt, client": atBroker(scene, async () => {
        const proposal = await claimed();
        return async () => expectDecision(await carryOut(served, proposal), "EXECUTED");
      }),
      "waybill propose": commandCase(async () => {
        const { key, action, params } = await claimed();
        return {
          args: ["propose", key, action, "--param", `amount:=${params.amount}`],
          cwd,
          env: served.envOf("builder"),
          codes: [3],
        };
      }),
      "waybill approve, of a request": commandCase(async () => {
        const { key, proposals } = await staged();
        const digest = builtinCrypto.sha256(canonical(proposals.map(({ approval }) => approval)));
        return { args: ["approve", key, "--digest", digest], env: served.envOf("owner") };
      }),
    },
  );
}

async function pullRequests(scene: Scene, upstream: Upstream): Promise<void> {
  const { bench, served, targets, ways } = scene;
  let key = "";
  const pullsOf = (branch: string) => targets.direct(`${REPOSITORY}/pulls?head=owner:${branch}`);
  const direct = await directPusher(bench, upstream, async (work, head) => {
    await git(work, "push", "--quiet");
    await targets.direct(`${REPOSITORY}/pulls`, { head, base: "main", title: head });
    await pullsOf(head);
  });
  const gated = await gatedPusher(bench, upstream, served, {
    pullRequest: true,
    async land(work, pushed) {
      key = pushed;
      await git(work, "push", "--quiet");
      const answer = await waitFor(served.builder, key);
      if (answer.decision === "REJECT" || answer.operation.state !== "verified")
        throw new Error(`${key} is not verified: ${JSON.stringify(answer)}`);
    },
  });
  await compareWith(
    bench,
    { name: "a direct push and pull request", unit: "direct ones", lap: pushLaps(bench, direct) },
    {
      "an approved push and its pull request, until verified": {
        lap: pushLaps(bench, gated),
        peakMb: served.peakMb,
      },
    },
    bench.upTo(15),
  );

  const reads = (read: () => Promise<unknown>) => () => timeEach(times(bench.upTo(8), String), read);
  const lists = [
    "commits/a/check-runs",
    "commits/a/status",
    "pulls/1/reviews",
    "pulls/1/comments",
    "issues/1/comments",
  ];
  const directly = reads(async () => {
    await pullsOf(`agent/${key}`);
    for (const list of lists) await targets.direct(`${REPOSITORY}/${list}`);
  });
  const tools = ways.map(({ name, call, peakMb }) => [
    `feedback, ${name}`,
    { lap: reads(async () => expectDecision(await call("feedback", { key }), "OK")), peakMb },
  ]);
  await compareWith(
    bench,
    { name: "a pull request's six lists, read directly", unit: "direct reads", lap: directly },
    {
      "feedback, client": {
        lap: reads(async () => expectDecision(await served.builder.call("feedback", { key }), "FEEDBACK")),
        peakMb: served.peakMb,
      },
      ...Object.fromEntries(tools),
      "waybill feedback": commandCase(() => ({ args: ["feedback", key], env: served.envOf("builder") })),
    },
  );
}

/** Each is timed from the start of the request that makes the news. */
async function news(bench: Bench, targets: Targets): Promise<void> {
  const [plain, hooked] = [await makeHome(bench), await makeHome(bench)];
  connectWebhook(bench, hooked, targets);
  const [alone, followed, announcing] = [
    await serve(bench, plain),
    await serve(bench, await makeHome(bench)),
    await serve(bench, hooked),
  ];
  const stop = new AbortController();
  const following = (async () => {
    for await (const { handoff } of followReceipts(followed.owner, { after: 0, signal: stop.signal }))
      targets.arrivals.emit(`stream ${handoff?.idempotency_key}`);
  })();
  const delegate = ({ owner }: Served, key: string) =>
    owner
      .call("report", { key, event: "delegated", to: "builder" })
      .then((answer) => expectDecision(answer, "RECORDED"));
  for (const count of [1, bench.upTo(500)]) {
    const events = (served: Served, arrival?: (key: string) => string): Case => ({
      peakMb: served.peakMb,
      lap: prepared(count > 1 ? 1 : bench.upTo(4), async () => {
        const keys = times(count, () => `op-${bench.seeded.hex(16)}`);
        await sleep(LULL_MS);
        const arrivals = arrival ? keys.map((key) => targets.arrival(arrival(key))) : [];
        return () => Promise.all([timeEach(keys, (key) => delegate(served, key), MANY), ...arrivals]);
      }),
    });
    const what = count > 1 ? `${count} events, ${MANY} in flight` : "an event";
    await compareWith(
      bench,
      { name: `${what}, until answered`, unit: "until answered", ...events(alone) },
      {
        [`${what}, until in the event stream`]: events(followed, (key) => `stream ${key}`),
        [`${what}, until at a webhook`]: events(announcing, (key) => `hook ${key} operation.queued`),
      },
      bench.upTo(5),
    );
  }
  stop.abort();
  await following;
  await Promise.all([alone.stop(), followed.stop(), announcing.stop()]);
}

/** Requests that got a 500 from an endpoint that cannot be read, so that only an operator can settle them. */
async function reconciling({ bench, served }: Scene): Promise<void> {
  const [keys, folder] = [[] as string[], bench.folder("worker")];
  while (keys.length < runsOfEach(bench)) {
    const proposal = await claimedRequest(bench, served, folder, "broken");
    expectDecision(await carryOut(served, proposal), "REJECT");
    keys.push(proposal.key);
  }
  await sleep(DEADLINE_SECONDS * SECOND);
  await compareWrites(bench, served, {
    reconcile: {
      who: "owner",
      endpoint: "reconcile",
      async prepare() {
        const key = keys.pop() ?? "";
        return {
          args: ["reconcile", key, "--executed"],
          call: (client) => client.call("reconcile", { key, finding: "executed" }),
        };
      },
    },
  });
}

export const suite: Suite = {
  async run(bench) {
    const [upstream, targets] = [await startHost(bench, "origin", SMALL), await startTargets(bench)];
    const made = await agedHome(bench, {
      remotes: [upstream.remote],
      limits: { send_deadline: `${DEADLINE_SECONDS}s` },
    });
    connectEndpoints(bench, made, targets);
    const served = await serve(bench, made);
    const scene = {
      bench,
      served,
      targets,
      ways: [await mcpOverHttp(bench, served), await mcpOverStdio(bench, served)],
    };
    await requests(scene);
    await pullRequests(scene, upstream);
    await reconciling(scene);
    await served.stop();
    await news(bench, targets);
  },
};
