import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import {
  approveReview,
  ClaimTokens,
  Client,
  claimHandoff,
  sendHandoff,
  waitFor,
} from "../../src/client/index.ts";
import { newToken } from "../../src/node/crypto.ts";
import { faultyLink } from "../support/faults.ts";
import { commitFiles, git, tryGit } from "../support/git.ts";
import { hasPostgres, hasPostgresBinaries, newDatabase, ownCluster } from "../support/postgres.ts";
import { codesOf, eventually, makeWorld, serve } from "../support/world.ts";

/** Three brokers on one database, each with a copy of the home and a mirror of its own. */
async function makeCluster(options = {}) {
  const world = await makeWorld({ database: await newDatabase({ own: hasPostgresBinaries }), ...options });
  const homes = [world.home, ...["H2", "H3"].map((name) => join(world.dir, name))];
  for (const home of homes.slice(1))
    cpSync(world.home, home, { recursive: true, filter: (path) => !/cache|\.tmp$/.test(path) });
  const brokers = [world.broker, ...(await Promise.all(homes.slice(1).map((home) => serve(home))))];
  const at = (index, name) => new Client(world.client(name).identity, { url: brokers[index].url });
  return { world, homes, brokers, at };
}

describe.runIf(hasPostgres)("several brokers", () => {
  test("a push is staged at one, reviewed at a second and committed by a third, and a waiter at the first hears", async () => {
    const { world, at } = await makeCluster({ humans: ["owner", "reviewer"] });
    const { commit } = await world.push(await world.handoff("spread"), { "src/a.js": "1" });
    const waiting = waitFor(at(0, "builder"), "spread");
    const review = await at(1, "owner").call("review", { key: "spread" });

    await at(2, "reviewer").call("whoami", {});
    await world.must("owner", "agent", "revoke", "reviewer");
    await expect(approveReview(at(2, "reviewer"), review)).rejects.toMatchObject({ code: "unauthorized" });
    expect(await approveReview(at(2, "owner"), review)).toMatchObject([{ decision: "EXECUTED" }]);
    expect([(await waiting).operation.state, await world.tip("agent/spread")]).toEqual(["verified", commit]);
  });

  test("a sweep, a recovery and a verifier each run once across all", async () => {
    const recovery = [
      {
        name: "retry",
        states: ["orphaned"],
        authority: "owner",
        max_attempts: 1,
        time_limit: "1h",
        success: "outcome_verified",
      },
    ];
    const tests = { slow: { command: ["sh", "-c", "echo ran >> ../runs; sleep 1"], cwd: "." } };
    const { world } = await makeCluster({ settings: { recovery, tests } });
    await world.must("owner", "send", "builder", "Lost", "--key", "lost", "--ack-limit", "1s");
    await world.must("owner", "report", "tested", "delegated", "--to", "builder", "--expect", "test:slow");
    await world.must("builder", "complete", "tested");
    await world.reaches("tested", "verified");
    await eventually(async () => (await world.show("lost")).escalated);
    const ofLost = (await world.receipts()).filter(({ handoff }) => handoff?.idempotency_key === "lost");
    expect(ofLost.map(({ decision }) => decision)).toEqual([
      "delivered",
      "observed",
      "redeliver",
      "observed",
      "escalated",
    ]);
    expect(readFileSync(join(world.dir, "runs"), "utf8")).toBe("ran\n");
  });

  test("a SQLite home moves to PostgreSQL with its staged work, and its old broker cannot fork the chain", async () => {
    const world = await makeWorld();
    const { commit } = await world.push(await world.handoff("moving"), { "src/a.js": "1" });
    await world.must("owner", "ledger", "copy", world.home, await newDatabase());
    expect((await world.ask("owner", "hold")).json.error.code).toBe("ledger_moved");
    await world.restart("SIGTERM");
    await world.must("owner", "approve", "moving", "--commit", commit);
    expect((await world.receipts()).at(-1).decision).toBe("executed");
    await world.must("owner", "backup", "backup", "--home", world.home);
  });
});

test.runIf(hasPostgresBinaries)(
  "every promise holds while brokers are killed and paused and the database crashes",
  { timeout: 400_000 },
  async () => {
    const link = faultyLink();
    const { world, homes, brokers, at } = await makeCluster({
      via: link.via,
      settings: { limits: { send_deadline: "4s" } },
    });
    await git(world.repo.bare, "config", "core.logAllRefUpdates", "true");
    let seed = 20_270_102;
    const pick = (count) => {
      seed = (seed * 48_271) % 2_147_483_647;
      return seed % count;
    };
    const history = { accepts: [], acknowledged: [], pushes: new Map() };
    /** Asks one broker after another, as behind a load balancer, until one answers. */
    async function insist(name, ask) {
      let failure: unknown;
      for (const giveUpAt = Date.now() + 120_000; Date.now() < giveUpAt; await sleep(100)) {
        const answer = await ask(at(pick(3), name)).catch((error) => {
          failure = error;
        });
        if (answer?.receipt !== undefined) history.acknowledged.push(answer);
        if (answer) return answer;
      }
      throw failure;
    }

    let isCalm = false;
    async function chaos() {
      for (const fault of ["kill", "pause", "database", "kill", "pause", "kill"]) {
        await sleep(1500);
        const index = pick(3);
        const { child, url } = brokers[index];
        if (fault === "database") await (await ownCluster()).restart("immediate");
        else if (fault === "pause")
          await sleep(5000, child.kill("SIGSTOP")).then(() => child.kill("SIGCONT"));
        else
          brokers[index] = await brokers[index]
            .stop("SIGKILL")
            .then(() => serve(homes[index], { port: new URL(url).port }));
      }
      isCalm = true;
    }

    let round = 0;
    async function claimer() {
      while (!isCalm) {
        const key = `plain-${round++ >> 3}`;
        await insist("owner", (owner) => sendHandoff(owner, { key, to: "builder", purpose: key }));
        const claim_token = newToken("ct");
        const answer = await insist("builder", (builder) => builder.call("claim", { key, claim_token }));
        if (answer.decision === "ACCEPT") history.accepts.push(key);
        await sleep(500);
      }
    }

    async function pusher(name) {
      for (let count = 0; !isCalm; count++) {
        const key = `${name}-${count}`;
        const work = join(world.dir, key);
        await insist("owner", (owner) =>
          sendHandoff(owner, {
            key,
            to: "builder",
            purpose: key,
            push: { remote: "origin", branch: `agent/${key}` },
          }),
        );
        const tokens = new ClaimTokens(world.client("builder").identity, join(world.dir, "state"));
        expect(
          codesOf(
            await insist("builder", (builder) =>
              claimHandoff(builder, { key, clone: work, folder: work, tokens }),
            ),
          ),
        ).toBeUndefined();
        history.pushes.set(key, await commitFiles(work, { "src/a.js": key }));
        await insist("owner", async (owner) => {
          const shown = await owner.call("show", { key });
          const { state, staged } = shown;
          if (state === "verified") return {};
          if (state === "uncertain") await owner.call("reconcile", { key });
          else if (!staged) await tryGit(work, ["push"]);
          const review = await owner.call("review", { key });
          // At two brokers at once, as a retry through the balancer would.
          if (review.decision === "REVIEW")
            await Promise.all([owner, at(pick(3), "owner")].map((each) => approveReview(each, review)));
          throw new Error(`not landed yet: ${JSON.stringify(shown)}`);
        });
      }
    }
    await Promise.all([chaos(), ...Array.from({ length: 64 }, claimer), ...["a", "b", "c"].map(pusher)]);

    world.broker = brokers[0];
    const receipts = await world.receipts();
    const keysOf = (decision) =>
      receipts
        .filter((each) => each.decision === decision)
        .map(({ handoff }) => handoff.idempotency_key)
        .sort();
    expect(history.accepts.length).toBeGreaterThan(8);
    expect(keysOf("accepted")).toEqual([...history.accepts, ...history.pushes.keys()].sort());
    expect(new Set(history.accepts).size).toBe(history.accepts.length);
    expect(keysOf("executed")).toEqual([...history.pushes.keys()].sort());
    for (const { receipt, key, decision } of history.acknowledged) {
      const stored = receipts[receipt - 1];
      expect([stored.handoff.idempotency_key, stored.decision === "denied"]).toEqual([
        key,
        decision === "REJECT",
      ]);
    }
    for (const [key, commit] of history.pushes) {
      expect(
        readFileSync(join(world.repo.bare, "logs/refs/heads/agent", key), "utf8")
          .trim()
          .split("\n"),
        key,
      ).toEqual([expect.stringContaining(commit)]);
    }
  },
);
