import { describe, expect, test } from "vitest";
import { NEEDS } from "../../../src/api/needs.ts";
import { STATES } from "../../../src/api/vocabulary.ts";
import { WAIT_KINDS, waitKindOf } from "../../../src/api/wording.ts";
import { CAUSES } from "../../../src/lifecycle/causes.ts";
import { MINUTE } from "../../../src/protocol/time.ts";
import { accessibilityFaults, lacksBrowser, scrollsSideways } from "../../support/browser.ts";
import { eventually } from "../../support/world.ts";
import { stillWorld, worldOfSituations } from "./situations.ts";
import { press, sees, signIn, visit } from "./support.ts";

/**
 * By the work's title: its state and cause, and if it needs a person, the board's button and the state that following it
 * leads to.
 */
// biome-ignore format: a table reads best with a row to a line
const SITUATIONS = {
  not_delegated: ["uncertain not_delegated", "Resolve", "working"],
  two_acceptors: ["uncertain two_acceptors", "Resolve", "working"],
  self_verified: ["uncertain self_verified", "Resolve", "working"],
  untrusted_writer: ["uncertain untrusted_writer", "Resolve", "working"],
  artifact_differs: ["uncertain artifact_differs", "Resolve", "working"],
  earlier_attempt_active: ["uncertain earlier_attempt_active", "Resolve", "working"],
  effect_unknown: ["uncertain effect_unknown", "Find out", "working"],
  evidence_unreachable: ["uncertain evidence_unreachable", "Resolve", "verified"],
  expired: ["uncertain expired", "Decide", "queued"],
  dependency_cancelled: ["uncertain dependency_cancelled", "Decide", "queued"],
  outcome_failed: ["failed_outcome outcome_failed", "Recover", "verified"],
  never_verified: ["failed_outcome never_verified", "Check", "verified"],
  no_progress: ["stuck no_progress", "Recover", "queued"],
  never_accepted: ["orphaned never_accepted", "Recover", "queued"],
  "unsafe-orphan": ["orphaned never_accepted", "Decide", "closed"],
  approval: ["waiting waiting", "Review", "verified"],
  review: ["waiting waiting", "Review", "verified"],
  answer: ["waiting waiting", "Answer", "working"],
  operator: ["waiting waiting", "Resolve", "verified"],
  merge: ["waiting waiting", "Merge", "waiting"],
  "reported-wait": ["waiting waiting", "Reply", "waiting"],
  "rejected-upstream": ["working active", "Mend", "working"],
  "agent/proposal": ["waiting waiting"],
  "merge-checks": ["waiting waiting"],
  dependency: ["waiting waiting"],
  landing: ["waiting waiting"],
  retry: ["waiting waiting"],
  waiting: ["waiting waiting"],
  active: ["working active"],
  verifying: ["working verifying"],
  delegated: ["queued delegated"],
  receiver_busy: ["queued receiver_busy"],
  first: ["verified outcome_verified"],
  rejected: ["closed rejected"],
  cancelled: ["closed cancelled"],
};

/** Runs in the page. */
const readRows = (rows) =>
  rows.map((row) => ({
    group: row.closest("section").ariaLabel,
    title: row.querySelector(".name a").textContent,
    state: row.querySelector(".state").textContent.replace(" ", "_"),
    cause: row.querySelector(".cause").firstChild.textContent,
    advice: row.querySelector(".advice")?.textContent,
    button: row.querySelector(".button")?.textContent,
    isLaidOut: [...row.querySelectorAll(".advice")].every((advice) => {
      const [words, age, name] = [advice, row.querySelector("time"), row.querySelector(".name")].map((each) =>
        each.getBoundingClientRect(),
      );
      return words.top >= age.bottom && words.left === name.left;
    }),
  }));

const rowsOn = (page) => page.locator(".row").evaluateAll(readRows);

/** Holds the board against `waybill status`, row by row and in order. Gives what the broker lists. */
async function expectAgreement(world, page, situations) {
  const { operations } = await world.owner.call("status", {});
  const printed = (await world.run("owner", ["status"])).stdout.replaceAll("`", "");
  const [, ...said] = printed
    .slice(printed.indexOf("STATE"))
    .trimEnd()
    .split(/\n(?! )/);
  const expected = operations.map(({ operation_id: key, title = key, state, cause }, index) => {
    const [situation = `${state} ${cause}`, button] = situations[title] ?? [];
    const [line, advice] = said[index].split("\n    ");
    expect([line.split(/ +/, 2), `${state} ${cause}`]).toEqual([[state, key], situation]);
    const group = button ? "Needs a person" : /verified|closed/.test(state) ? "Ended" : "Under way";
    const inLine = expect.toSatisfy((words) => line.toLowerCase().includes(words.toLowerCase()));
    return { group, title, state, cause: inLine, advice: button && advice, button, isLaidOut: true };
  });
  const isCompared = ({ title }) => title in situations;
  await visit(page, "");
  await expect
    .poll(async () => (await rowsOn(page)).filter(isCompared), { timeout: 30_000 })
    .toEqual(expected.filter(isCompared));
  expect(expected.filter(isCompared)).toHaveLength(Object.keys(situations).length);
  return operations;
}

/** Presses the board's button, and does what the page then offers. A command is run just as it is shown. */
async function follow(world, page, title, [, button, state]) {
  await visit(page, "");
  await page.getByRole("link", { name: `${button} ${title}`, exact: true }).click();
  const step = page.locator(".flow > .notice");
  if (title === "unsafe-orphan") {
    await press(page, "End it");
    await press(page, "Cancel the work");
  } else if (button === "Recover") await step.locator("button.primary").dblclick();
  else if (button === "Answer") {
    await page.getByLabel("Your answer").fill("Yes");
    await press(page, "Send the answer");
  } else if (button === "Merge") {
    // The merge itself is followed against real forges in the tests of pull requests.
    expect(await step.getByRole("link").getAttribute("href")).toBe("https://forge.test/pulls/7");
    return;
  } else if (button === "Review") {
    await sees(page, `waybill approve ${title}`);
    const read = title === "review" ? ["--completion", String(world.completion)] : ["--commit", world.commit];
    await world.must("owner", "approve", title, ...read);
  } else {
    const [, ...args] = (await step.locator(".advice code").first().textContent()).split(" ");
    const { code, stdout, stderr } = await world.run("owner", args);
    expect(code, `${args.join(" ")}: ${stdout}${stderr}`).toBe(0);
  }
  await expect
    .poll(
      async () => {
        const now = await world.show(title);
        return [title, now.state, now.need];
      },
      { timeout: 30_000, interval: 50 },
    )
    .toEqual([title, state, undefined]);
}

describe.skipIf(lacksBrowser)("the board", () => {
  test("for every state, cause and wait it agrees with waybill status, and its action does what it says", async () => {
    const world = await worldOfSituations();
    const page = await signIn(world, { viewport: { width: 320, height: 700 } });
    const seen = await expectAgreement(world, page, SITUATIONS);
    expect(seen).toHaveLength(Object.keys(SITUATIONS).length);
    expect([await accessibilityFaults(page), await scrollsSideways(page)]).toEqual([[], false]);

    world.mendCauses();
    for (const [title, situation] of Object.entries(SITUATIONS))
      if (situation[1]) await follow(world, page, title, situation);
    const steps = (await world.ledger.receipts({ limit: 10_000 }))
      .map(({ line }) => JSON.parse(line))
      .filter(({ kind }) => kind === "recovery");
    expect(steps.map(({ decision }) => decision)).toEqual(["verify", "fence_and_redeliver", "redeliver"]);

    // A pause and a hold stop all else, so they come last.
    for (const [key, stop] of [
      ["pause", { agent: "builder" }],
      ["resume", {}],
    ]) {
      const { commit } = await world.pushed(key);
      await world.owner.call("hold", stop);
      expect((await world.ask("owner", "approve", key, "--commit", commit)).code).toBe(3);
      const situation = ["waiting waiting", "Resume", "verified"];
      seen.push(...(await expectAgreement(world, page, { [key]: situation })));
      await follow(world, page, key, situation);
    }

    const allOf = (pick) => [...new Set(seen.flatMap((each) => pick(each) ?? []))].sort();
    expect(allOf(({ state }) => state)).toEqual(STATES.toSorted());
    expect(allOf(({ cause }) => cause)).toEqual(Object.keys(CAUSES).sort());
    expect(allOf(({ waiting_for }) => waitKindOf(waiting_for))).toEqual(WAIT_KINDS.toSorted());
    expect(allOf(({ need }) => need?.action)).toEqual(NEEDS.toSorted());
  }, 600_000);
});

test("a question comes first behind any number of older waits, and no page repeats or misses anything", async () => {
  const world = await stillWorld();
  const keys = Array.from({ length: 52 }, (_, index) => `wait-${100 + index}`);
  await Promise.all(
    keys.map((key) => world.delegated(key, {}, { event: "waiting", reason: "source:archive" })),
  );
  world.pass(MINUTE);
  await (await world.held("zebra"))("ask", { text: "May I?" });
  for (const [name, query] of [
    ["owner", {}],
    ["owner", { state: "waiting" }],
    ["builder", {}],
  ]) {
    const first = await world.client(name).call("status", query);
    const second = await world.client(name).call("status", { ...query, after: first.next });
    expect([...first.operations, ...second.operations].map(({ operation_id }) => operation_id)).toEqual([
      "zebra",
      ...keys,
    ]);
  }
});

test("work is only queued while its receiver is busy, an export says the same, and it is an orphan once that is idle", async () => {
  const world = await stillWorld();
  const busy = await world.held("long", { limits: { evidence_seconds: 86_400 } });
  await world.send("next", { limits: { ack_seconds: 120 } });
  async function later() {
    world.pass(3 * MINUTE);
    await eventually(
      async () =>
        !((await world.ledger.get("operation", "next")).tendAt <= world.ledger.now()) &&
        !((await world.ledger.get("operation", "next")).status.changesAt <= world.ledger.now()),
    );
    return (await world.show("next")).cause;
  }
  expect([await later(), await later(), await later()]).toEqual(Array(3).fill("receiver_busy"));
  const lines = (await world.ledger.receipts({ key: "next", limit: 100 })).map(({ line }) => line);
  expect(lines).toHaveLength(2);
  const now = new Date(world.ledger.now()).toISOString();
  const exported = await world.run("owner", ["status", "-", "--now", now, "--json"], {
    input: lines.join("\n"),
  });
  expect(exported.json.operations).toMatchObject([{ state: "queued", cause: "receiver_busy" }]);
  await busy("complete");
  expect([await later(), await later()]).toEqual(["receiver_busy", "never_accepted"]);
});

test("work whose paths another claim holds is queued too, though its receiver is idle", async () => {
  const world = await stillWorld({ agents: ["builder", "idler"] });
  await world.editRegistry(({ policy }) => Object.assign(policy, { exclusive_paths: true }));
  const onto = (branch) => ({ push: { remote: "origin", branch }, paths: ["src/**"] });
  await world.held("holder", onto("agent/a"));
  await world.send("blocked", { ...onto("agent/b"), to: "idler", limits: { ack_seconds: 60 } });
  world.pass(2 * MINUTE);
  await eventually(async () => (await world.show("blocked")).cause === "receiver_busy");
});
