import { describe, expect, test } from "vitest";
import { resumeText } from "../../../src/api/agents.ts";
import { CONSOLE_HEARTBEAT_MS } from "../../../src/api/console.ts";
import { accessibilityFaults, lacksBrowser, scrollsSideways } from "../../support/browser.ts";
import { codesOf, eventually, makeWorld } from "../../support/world.ts";
import { FLAGS, softPasskey } from "./authenticator.ts";
import { send, sessionFor } from "./http.ts";
import { press, sees, signIn, visit } from "./support.ts";

test("a session can stop, and only a passkey that was enrolled to resume can start again", async () => {
  const world = await makeWorld({ agents: ["builder", "tester"] });
  const session = await sessionFor(world);
  const ask = async (route, body = undefined) => (await send(world.broker, route, session, body)).json;
  const [able, older] = [softPasskey(session.origin), softPasskey(session.origin)];
  const entryOf = (kid, { entry }, may) => ({ kid, ...entry, webauthn: { ...entry.webauthn, may } });
  await world.editRegistry(({ agents }) =>
    agents.owner.keys.push(
      entryOf("able", able, ["resume"]),
      entryOf("older", older, ["sign_in", "routine_grant"]),
    ),
  );
  const holds = async () => (await ask("GET /v1/console/session")).holds;
  await ask("POST /v1/hold", { agent: "builder" });
  await ask("POST /v1/hold", {});
  const { broker, registry_version } = await ask("GET /v1/console/session");
  const [whole, pause] = await holds();
  const request = (kid, passkey, input, { signed = input, flags = undefined } = {}) => ({
    ...input,
    proof: {
      kid,
      registry_version,
      ...passkey.assert(resumeText(broker, signed, registry_version), { flags }),
    },
  });
  const resume = (body) => ask("POST /v1/console/resume", body);
  const ofBuilder = { agent: "builder", hold: pause.id };

  for (const [body, code] of [
    [request("older", older, ofBuilder), "not_permitted"],
    [request("older", older, { hold: whole.id }), "not_permitted"],
    [request("able", older, ofBuilder), "proof_invalid"],
    [request("able", softPasskey(session.origin), ofBuilder), "proof_invalid"],
    [request("able", able, ofBuilder, { flags: FLAGS.present }), "proof_invalid"],
    [request("able", able, { hold: whole.id }, { signed: ofBuilder }), "proof_invalid"],
  ])
    expect(codesOf(await resume(body))).toEqual([code]);
  expect((await resume(ofBuilder)).error.code).toBe("request_malformed");
  expect(await holds()).toEqual([whole, pause]);

  const good = request("able", able, ofBuilder);
  expect((await resume(good)).decision).toBe("RECORDED");
  expect(await holds()).toEqual([whole]);
  await ask("POST /v1/hold", { agent: "builder" });
  expect(codesOf(await resume(good))).toEqual(["proof_invalid"]);

  // A request that leaves no receipt is a sighting too, and a crash does not lose it.
  const seen = async () => (await ask("GET /v1/console/agents")).agents.map(({ seen_at }) => seen_at);
  expect(await seen()).toEqual([undefined, undefined]);
  const before = Date.now();
  await world.client("tester").call("inbox", {});
  await world.client("owner").call("hold", { agent: "tester" });
  await world.restart();
  const [ofIdle, ofTester] = await seen();
  expect([ofIdle, Date.parse(ofTester) >= before]).toEqual([undefined, true]);
});

describe.skipIf(lacksBrowser)("in a browser", () => {
  test("an operator sees each agent, stops it in four ways, and starts it again with a passkey", async () => {
    const world = await makeWorld({ agents: ["builder", "tester"], humans: ["owner", "colleague"] });
    const owner = world.client("owner");
    const { id } = await world.must(
      "owner",
      "grant",
      "builder",
      "--push",
      "origin:agent/**",
      "--paths",
      "docs/**",
    );
    const work = await world.handoff("job");
    const beforePush = new Date().toISOString();
    await world.push(work, { "README.md": "out of scope\n" });
    await owner.call("report", { key: "audit", event: "delegated", to: "tester" });
    const page = await signIn(world, { enrol: true });
    const confirm = async (button, consequence, action) => {
      await page.getByRole("button", { name: button, exact: true }).click();
      await page.getByRole("dialog").getByText(consequence).waitFor();
      await page.getByRole("dialog").getByRole("button", { name: action }).click();
      await page.getByRole("dialog").waitFor({ state: "detached" });
    };

    await page.getByRole("link", { name: "Agents" }).click();
    const builder = page.getByRole("region", { name: "builder" });
    for (const text of [
      "Do job",
      "Pushes to origin:agent/**, within docs/**",
      "0 of 20 uses taken",
      "A push to origin:agent/job was refused.",
      /Last seen \w+ ago/,
    ])
      await builder.getByText(text).waitFor();
    expect(
      (await builder.getByText("Last seen").locator("time").getAttribute("datetime")) >= beforePush,
    ).toBe(true);
    await page.getByRole("region", { name: "tester" }).getByText("It has not been seen yet").waitFor();
    await press(page, "Pause builder");
    await page.setViewportSize({ width: 320, height: 640 });
    expect([await accessibilityFaults(page), await scrollsSideways(page)]).toEqual([[], false]);
    await press(page, "Go back");
    expect((await owner.call("status", {})).pauses).toBeUndefined();

    await confirm(`Revoke ${id}`, "cannot be undone", "Revoke the grant");
    expect((await owner.call("grants", {})).grants).toMatchObject([{ id, state: "revoked" }]);
    await confirm("Pause builder", "tool calls are refused", "Pause the agent");
    await builder.getByText("It waits, because owner paused builder").waitFor();
    await confirm("Hold everything", "No agent can claim work", "Put it on hold");
    await sees(page, "The broker is on hold");
    expect([await accessibilityFaults(page), await scrollsSideways(page)]).toEqual([[], false]);
    for (const place of ["", "receipts", "trends", "account", "operation?key=job", "review?key=job"]) {
      await visit(page, place);
      await sees(page, "The broker is on hold");
      await sees(page, "builder is paused");
    }

    const colleague = await signIn(world, { name: "colleague" });
    await visit(colleague, "agents");
    await sees(colleague, "Do job");
    await sees(colleague, "An operator can let it go on with waybill resume --agent builder");
    expect(await colleague.getByRole("main").getByRole("button").allTextContents()).toEqual([]);

    await visit(page, "operation?key=job");
    await confirm("Lift the hold", "Still paused: builder", "Sign with a passkey");
    await confirm("Resume builder", "Nothing that was approved is waiting", "Sign with a passkey");
    const { hold, pauses } = await owner.call("status", {});
    expect([hold, pauses]).toEqual([undefined, undefined]);
    await confirm("Cancel this work job", "ends for good", "Cancel the work");
    expect(await world.stateOf("job")).toBe("closed");
  });

  test("a broker that hangs is noticed within two heartbeats, and the page catches up by itself", async () => {
    const world = await makeWorld();
    const page = await signIn(world);
    const light = page.locator(".connection");
    await world.client("owner").call("report", { key: "before", event: "delegated", to: "builder" });
    await page.getByRole("link", { name: "1 Queued" }).waitFor();
    // From here the page's own timers are noted, so that a slow machine cannot stretch what is measured.
    await page.evaluate(() => {
      const real = setTimeout;
      globalThis.delays = [];
      globalThis.setTimeout = (run, ms) => real(() => globalThis.delays.push(ms) && run(), ms);
    });
    await world.client("owner").call("report", { key: "second", event: "delegated", to: "builder" });
    await page.getByRole("link", { name: "2 Queued" }).waitFor();

    world.broker.child.kill("SIGSTOP");
    await sees(page, "The broker has stopped answering");
    expect(await light.textContent()).toBe("Not answering");
    expect(Math.max(...(await page.evaluate("delays")))).toBeLessThan(2 * CONSOLE_HEARTBEAT_MS);
    const mark = "getComputedStyle(document.querySelector('.counts'), '::before').content";
    expect(await page.evaluate(mark)).toContain("out of date");
    expect(await accessibilityFaults(page)).toEqual([]);

    world.broker.child.kill("SIGCONT");
    await world.client("owner").call("report", { key: "after", event: "delegated", to: "builder" });
    await page.getByRole("link", { name: "3 Queued" }).waitFor();
    await eventually(async () => (await light.textContent()) === "Live");
    expect([await page.evaluate(mark), await page.getByRole("alert").count()]).toEqual(["none", 0]);
  });
});
