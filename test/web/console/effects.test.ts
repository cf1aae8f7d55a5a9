import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { accessibilityFaults, lacksBrowser, PHONE, scrollsSideways } from "../../support/browser.ts";
import { hubWorld } from "../../support/effect-worlds.ts";
import { eventually, makeWorld } from "../../support/world.ts";
import { press, sees, signIn, visit } from "./support.ts";

const APPROVE = "Approve with passkey";

describe.skipIf(lacksBrowser)("reviews beyond a plain push", () => {
  test("a request is shown as it will be sent, and a pull request in full", async () => {
    const received = [];
    const service = createServer(async (request, response) => {
      received.push([request.url, await text(request)]);
      response.end();
    }).listen(0, "127.0.0.1");
    onTestFinished(() => void service.close());
    await once(service, "listening");
    const origin = `http://127.0.0.1:${service.address().port}`;
    const refund = {
      origin,
      method: "POST",
      path: "/charges/{charge}/refunds",
      body_schema: { type: "object", properties: { note: { type: "string" } } },
      confirm: "response",
    };
    const world = await makeWorld({ settings: { endpoints: { refund } } });
    await world.must("owner", "send", "builder", "Refund the order", "--key", "k", "--action", "refund");
    await world.must("builder", "claim", "k");
    const proposed = await world.ask(
      "builder",
      "propose",
      "k",
      "refund",
      "--param",
      "charge=ch_17",
      "--param",
      "note=<b>late</b>",
    );
    expect(proposed.json.decision, proposed.stdout).toBe("STAGED");

    const page = await signIn(world, { enrol: true, viewport: PHONE });
    // The view alone is under test here, so the broker's answer is given another description.
    const pull = {
      repository: "acme/app",
      head: "agent/k",
      base: "trunk",
      title: "<i>A title</i>",
      body: "Its body",
    };
    const review = await world.client("owner").call("review", { key: "k" });
    review.proposals[0].description = { kind: "pull_request", ...pull };
    await page.route("**/v1/operations/k/review", (route) => route.fulfill({ json: review }), { times: 1 });
    await visit(page, "review?key=k");
    for (const part of Object.values(pull)) await sees(page, part);

    await page.reload();
    await sees(page, `POST ${origin}/charges/ch_17/refunds`);
    const body = await page.locator("pre").last().textContent();
    expect(JSON.parse(body)).toEqual({ note: "<b>late</b>" });
    expect([await accessibilityFaults(page), await scrollsSideways(page), received]).toEqual([[], false, []]);
    await press(page, APPROVE);
    await sees(page, "Landed refund");
    expect(received).toEqual([["/charges/ch_17/refunds", body]]);
  });

  test("a merge is read as its whole diff, and the work links to its pull request", async () => {
    const { world, hub } = await hubWorld();
    const work = await world.handoff("k", "--pr", "--approve");
    await world.push(work, { "src/a.js": "the whole change" });
    await eventually(async () => (await world.show("k")).pull_request);
    await world.run("builder", ["pr", "merge", "--squash", "--subject", "<b>Do it</b>"], { cwd: work });

    const page = await signIn(world, { enrol: true, viewport: PHONE });
    await visit(page, "operation?key=k");
    expect(
      await page
        .getByRole("link", { name: /^#1 at/ })
        .first()
        .getAttribute("href"),
    ).toBe(`${hub.url}/pull/1`);
    await visit(page, "review?key=k");
    for (const part of ["Merge of a pull request", "squash", "<b>Do it</b>", "the whole change"])
      await sees(page, part);
    expect([await accessibilityFaults(page), await scrollsSideways(page)]).toEqual([[], false]);
    await press(page, APPROVE);
    await world.reaches("k", "verified");
  });

  test("what looks like a secret lands only once each of a quorum has knowingly overridden it", async () => {
    const world = await makeWorld({ humans: ["owner", "reviewer"] });
    await world.editRegistry(({ policy }) =>
      Object.assign(policy, { quorums: [{ paths: ["src/**"], approvers: 2 }] }),
    );
    const files = { "src/fixture.js": `const token = "ghp_${"a1B2c3".repeat(6)}";\n` };
    const { commit } = await world.push(await world.handoff("k"), files, "-o", "review-secrets");

    for (const [name, before, after, tip] of [
      ["owner", "nobody", "Approved, and still waiting for approval by reviewer", undefined],
      ["reviewer", "owner", "Landed", commit],
    ]) {
      const page = await signIn(world, { name, enrol: true });
      await visit(page, "review?key=k");
      await sees(page, `src/fixture.js:1 in ${commit.slice(0, 7)}`);
      await sees(page, `Approved so far by ${before}`);
      expect(await page.getByRole("button", { name: APPROVE }).isDisabled()).toBe(true);
      await page.getByLabel("none of it is a secret").check();
      await press(page, APPROVE);
      await sees(page, after);
      expect(await world.tip("agent/k")).toBe(tip);
    }
  });
});
