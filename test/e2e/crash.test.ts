import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { approveReview, ClaimTokens, claimHandoff, sendHandoff } from "../../src/client/index.ts";
import { faultyLink, killAtEachStep } from "../support/faults.ts";
import { commitFiles, git, quarantinesLeftIn, tryGit } from "../support/git.ts";
import { containerOf, grantTicketless } from "../support/ticketless.ts";
import { codesOf, eventually, makeWorld } from "../support/world.ts";

async function makeCrashWorld(limits = {}) {
  const link = faultyLink();
  const world = await makeWorld({ via: link.via, settings: { limits: { send_deadline: "3s", ...limits } } });
  await git(world.repo.bare, "config", "core.logAllRefUpdates", "true");
  const refUpdates = (key) => {
    const log = join(world.repo.bare, "logs/refs/heads/agent", key);
    return existsSync(log) ? readFileSync(log, "utf8").trim().split("\n").length : 0;
  };
  return { world, link, refUpdates };
}

/** One handoff, driven as its people would. Each step can be repeated, and notes what it was told. */
function journey(world, key, { upFront }) {
  const [owner, builder] = [world.client("owner"), world.client("builder")];
  const work = join(world.dir, key);
  const told = new Set();
  const tokens = new ClaimTokens(builder.identity, join(world.dir, "state"));
  const assignment = {
    key,
    to: "builder",
    purpose: key,
    push: { remote: "origin", branch: `agent/${key}` },
    paths: ["src/**"],
  };
  const self = {
    told,
    commit: undefined,
    send: () => sendHandoff(owner, assignment, { approve: upFront }),
    async claim() {
      if (told.has("accepted")) return;
      expect((await claimHandoff(builder, { key, clone: work, folder: world.dir, tokens })).decision).toBe(
        "ACCEPT",
      );
      told.add("accepted");
    },
    async push() {
      self.commit ??= await commitFiles(work, { "src/new.js": key });
      const { stderr } = await tryGit(work, ["push"]);
      if (stderr.includes("staged:")) told.add("staged");
      if (stderr.includes("Landed")) told.add("executed");
    },
    async approve() {
      const review = await owner.call("review", { key });
      const [answer] = review.decision === "REVIEW" ? await approveReview(owner, review) : [];
      if (answer?.decision === "EXECUTED") told.add("executed");
    },
    async advance() {
      await self.claim();
      const { state, staged } = await world.show(key);
      if (state === "uncertain") await owner.call("reconcile", { key });
      else if (state !== "verified" && !staged) await self.push();
      if (!upFront) await self.approve();
      return (await world.stateOf(key)) === "verified";
    },
  };
  return self;
}

describe.each([
  { way: "staged and then approved", upFront: false, atLeast: 20 },
  { way: "approved up front", upFront: true, atLeast: 9 },
])("a push that is $way", ({ upFront, atLeast }) => {
  test("survives SIGKILL between each two steps from claim to receipt", { timeout: 600_000 }, async () => {
    const { world, link, refUpdates } = await makeCrashWorld({ send_deadline: "1s" });
    const journeys = new Map();
    await killAtEachStep(world, async (key) => {
      const handoff = journey(world, key, { upFront });
      journeys.set(key, handoff);
      await handoff.send();
      const pushesBefore = link.pushes;
      async function check() {
        expect(await world.tip(`agent/${key}`), key).toBe(handoff.commit);
        expect([refUpdates(key), link.pushes - pushesBefore], key).toEqual([1, 1]);
      }
      return { advance: handoff.advance, check };
    });

    expect(journeys.size).toBeGreaterThan(atLeast);
    const receipts = await world.receipts();
    for (const [key, { told }] of journeys) {
      const decisions = receipts
        .filter(({ handoff }) => handoff?.idempotency_key === key)
        .map(({ decision }) => decision);
      expect(decisions, key).toEqual(expect.arrayContaining([...told]));
      expect(
        decisions.filter((decision) => ["accepted", "executed"].includes(decision)),
        key,
      ).toEqual(["accepted", "executed"]);
    }
    expect(receipts.some(({ decision }) => decision === "abandoned")).toBe(true);
    expect(
      await (
        await fetch(`${world.broker.url}/metrics`, {
          headers: { authorization: `Bearer ${world.client("owner").identity.token}` },
        })
      ).text(),
    ).toContain("waybill_staged_bytes 0\n");
    const caches = readdirSync(join(world.home, "cache")).map((name) => join(world.home, "cache", name));
    await expect.poll(() => caches.flatMap(quarantinesLeftIn), { timeout: 30_000 }).toEqual([]);
  });
});

describe.each([
  { way: "staged and then approved", flags: ["--review"], atLeast: 15 },
  { way: "covered by its grant", flags: [], atLeast: 7 },
])("a first push with no ticket that is $way", ({ flags, atLeast }) => {
  test("survives SIGKILL between each two steps, as one handoff", { timeout: 600_000 }, async () => {
    const { world, link, refUpdates } = await makeCrashWorld({ send_deadline: "1s" });
    await grantTicketless(world, "--uses", "1000", ...flags);
    const [owner, box] = [world.client("owner"), await containerOf(world)];
    const steps = await killAtEachStep(world, async (name) => {
      const key = `agent/${name}`;
      await box.git("switch", "--no-track", "-c", key, "origin/main");
      const commit = await commitFiles(box.dir, { "src/new.js": name });
      const pushesBefore = link.pushes;
      const look = () =>
        world.show(key).catch((error) => (error.code === "operation_unknown" ? {} : Promise.reject(error)));
      const hasLanded = ({ brief }) => brief?.effects[0].state === "executed";
      async function advance() {
        const before = await look();
        if (before.state === "uncertain") await owner.call("reconcile", { key });
        else if (!before.staged && !hasLanded(before)) await box.git("push", "origin", key);
        const review = (await look()).staged && (await owner.call("review", { key }));
        if (review?.decision === "REVIEW") await approveReview(owner, review);
        return hasLanded(await look());
      }
      async function check() {
        expect([await world.tip(key), refUpdates(name), link.pushes - pushesBefore], key).toEqual([
          commit,
          1,
          1,
        ]);
      }
      return { advance, check };
    });

    expect(steps).toBeGreaterThan(atLeast);
    const receipts = await world.receipts();
    const count = (wanted) => receipts.filter(({ decision }) => decision === wanted).length;
    expect(["delivered", "accepted", "executed"].map(count)).toEqual([steps, steps, steps]);
    const { counts } = await owner.call("status", {});
    expect(counts.working).toBe(steps);
  });
});

describe("inside the call to the upstream", () => {
  test("a broker that dies after the upstream took the push finds it there, and sends nothing again", async () => {
    const { world, link, refUpdates } = await makeCrashWorld();
    const work = await world.handoff("late", "--approve");
    link.onPush = async ({ forward }) => {
      await forward();
      await world.broker.stop("SIGKILL");
    };
    const { commit, code } = await world.push(work, { "src/a.js": "1" });
    expect(code).not.toBe(0);
    await world.start();
    await world.reaches("late", "verified");
    expect([await world.tip("agent/late"), refUpdates("late"), link.pushes]).toEqual([commit, 1, 1]);
    expect((await tryGit(work, ["push"])).code).toBe(0);
  });

  test("an answer that is dropped although the push landed is executed at once", async () => {
    const { world, link } = await makeCrashWorld();
    const work = await world.handoff("dropped", "--approve");
    link.onPush = ({ forward, cut }) => forward().then(cut);
    expect(await world.push(work, { "src/a.js": "1" })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("Landed"),
    });
    expect(link.pushes).toBe(1);
  });

  test("an upstream that cannot be read afterwards leaves it uncertain, until it shows up", async () => {
    const { world, link } = await makeCrashWorld();
    const work = await world.handoff("dark", "--approve");
    link.onPush = async ({ forward, cut }) => {
      await forward();
      link.isDown = true;
      cut();
    };
    expect(await world.push(work, { "src/a.js": "1" })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("effect_unconfirmed"),
    });
    expect(await world.show("dark")).toMatchObject({ state: "uncertain", cause: "effect_unknown" });
    expect((await world.ask("builder", "wait", "dark")).code).toBe(4);
    expect(codesOf(await world.ask("owner", "release", "dark", "--force"))).toEqual([
      "release_effect_unreconciled",
    ]);
    expect(codesOf(await world.ask("builder", "claim", "dark", "--takeover"))).toEqual([
      "effect_outcome_unknown",
    ]);
    link.isDown = false;
    await world.reaches("dark", "verified");
    expect(link.pushes).toBe(1);
  });

  test.each([
    ["hangs", () => {}],
    ["answers 502", ({ fail }) => fail(502)],
  ])("an upstream that %s is not sent to again until an operator has reconciled", async (_, fault) => {
    const { world, link, refUpdates } = await makeCrashWorld({ upstream_timeout: "2s", send_deadline: "6s" });
    const work = await world.handoff("silent", "--approve");
    link.onPush = fault;
    const { commit, stderr } = await world.push(work, { "src/a.js": "1" });
    expect(stderr).toContain("effect_unconfirmed");
    expect(codesOf(await world.client("owner").call("reconcile", { key: "silent" }))).toEqual([
      "reconcile_too_early",
    ]);
    expect((await tryGit(work, ["push"])).stderr).toContain("Outcome unknown");
    expect(codesOf(await world.ask("builder", "reconcile", "silent"))).toEqual(["not_permitted"]);
    await eventually(async () => (await world.ask("owner", "reconcile", "silent")).code === 0);
    expect(link.pushes).toBe(1);
    expect((await tryGit(work, ["push"])).code).toBe(0);
    expect([await world.tip("agent/silent"), refUpdates("silent")]).toEqual([commit, 1]);
  });

  test("an abandoned push that lands late is receipted, and its retry does not land on top", async () => {
    const { world, link, refUpdates } = await makeCrashWorld();
    const work = await world.handoff("slow", "--approve");
    let deliver: () => Promise<unknown>;
    link.onPush = ({ forward, cut }) => {
      deliver = forward;
      cut();
    };
    const { commit } = await world.push(work, { "src/a.js": "1" });
    await eventually(async () => (await world.ask("owner", "reconcile", "slow")).code === 0);
    await deliver();
    expect((await world.push(work, { "src/a.js": "2" })).code).toBe(1);
    await world.reaches("slow", "verified");
    expect([await world.tip("agent/slow"), refUpdates("slow")]).toEqual([commit, 1]);
    expect((await world.receipts()).find(({ decision }) => decision === "executed")).toMatchObject({
      late: true,
      effect: { commit },
    });
  });

  test("SIGTERM lets a push that is under way finish", async () => {
    const { world, link } = await makeCrashWorld();
    const work = await world.handoff("drained", "--approve");
    let exited: Promise<number>;
    link.onPush = async ({ forward }) => {
      exited = world.broker.stop("SIGTERM");
      await eventually(() =>
        fetch(`${world.broker.url}/healthz`).then(
          ({ ok }) => !ok,
          () => true,
        ),
      );
      (await forward())();
    };
    expect((await world.push(work, { "src/a.js": "1" })).stderr).toContain("Landed");
    expect(await exited).toBe(0);
  });
});

// A limit on file size makes the kernel refuse the broker's writes, as a full disk does.
describe.runIf(process.platform === "linux")("a disk that takes no more", () => {
  const limitWrites = (world, bytes) =>
    execFileSync("prlimit", ["--pid", String(world.broker.child.pid), `--fsize=${bytes}:unlimited`]);

  test.each(["claim", "push", "approve", "the upstream's answer"])(
    "at %s acknowledges nothing, and loses nothing",
    async (moment) => {
      const { world, link, refUpdates } = await makeCrashWorld();
      const handoff = journey(world, "full", { upFront: false });
      await handoff.send();
      for (const step of ["claim", "push", "approve"]) {
        const toldBefore = handoff.told.size;
        const isLastStep = step === moment || step === "approve";
        if (step === moment) limitWrites(world, 4096);
        else if (isLastStep) link.onPush = async ({ forward }) => (await forward())(limitWrites(world, 4096));
        await handoff[step]().catch(() => {});
        expect(handoff.told.size).toBe(isLastStep ? toldBefore : toldBefore + 1);
        if (isLastStep) break;
      }
      limitWrites(world, "unlimited");
      await eventually(handoff.advance);
      expect([await world.tip("agent/full"), refUpdates("full"), link.pushes]).toEqual([
        handoff.commit,
        1,
        1,
      ]);
      expect((await world.receipts()).filter(({ decision }) => decision === "executed")).toHaveLength(1);
    },
  );
});
