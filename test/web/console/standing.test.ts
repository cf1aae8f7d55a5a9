import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { termsRead } from "../../../src/api/review-views.ts";
import { approveReview } from "../../../src/client/index.ts";
import { lacksBrowser } from "../../support/browser.ts";
import { codesOf, makeWorld } from "../../support/world.ts";
import { press, sees, signIn, visit } from "./support.ts";

const APPROVE = "Approve with passkey";
const approveButton = (page) => page.getByRole("button", { name: APPROVE });

describe.skipIf(lacksBrowser)("an open review follows what others do", () => {
  test("who has signed, who sent it back or cancelled it, and whose approval would not count", async () => {
    const world = await makeWorld({ humans: ["owner", "reviewer"] });
    await world.editRegistry(({ policy }) =>
      Object.assign(policy, { quorums: [{ paths: ["src/**"], approvers: 2 }] }),
    );
    const reviewer = world.client("reviewer");
    const page = await signIn(world, { enrol: true });
    await world.push(await world.handoff("two"), { "src/a.js": "a();\n" });
    await visit(page, "review?key=two");
    await sees(page, "Approved so far by nobody");
    await press(page, APPROVE);
    await sees(page, "Approved so far by owner");
    await approveReview(reviewer, await reviewer.call("review", { key: "two" }));
    await sees(page, /Landed .*, approved by owner, reviewer/);
    expect(await page.locator("main").textContent()).not.toMatch(/nobody|still waiting|changed while/);

    const work = await world.handoff("k");
    await world.push(work, { "src/b.js": "b();\n" });
    await visit(page, "review?key=k");
    await sees(page, "b();");
    expect(await page.getByText("If this device lacks your passkey").count()).toBe(0);
    await page.evaluate('localStorage.removeItem("waybill.passkey-used")');
    await page.reload();
    await sees(page, "If this device lacks your passkey");
    await world.must("reviewer", "deny", "k", "--comment", "src/b.js:1:Not b: c");
    await sees(page, "reviewer sent this back");
    expect((await world.show("k")).notice.text).toBe("src/b.js:1\nNot b: c");
    expect(await approveButton(page).count()).toBe(0);

    await world.editRegistry(({ policy }) =>
      Object.assign(policy, { quorums: [], trusted_approvers: ["reviewer"] }),
    );
    await world.push(work, { "src/b.js": "c();\n" });
    await page.reload();
    await sees(page, "Your approval does not count for this. Ask reviewer.");
    expect(await approveButton(page).isDisabled()).toBe(true);
    await world.must("owner", "cancel", "k");
    await sees(page, "owner cancelled this work");
  });

  test("a request is sent back only as it was read, and is not offered again while its outcome is unknown", async () => {
    let received = 0;
    const service = createServer((_, response) => {
      received++;
      response.writeHead(500).end();
    }).listen(0, "127.0.0.1");
    onTestFinished(() => void service.close());
    await once(service, "listening");
    const origin = `http://127.0.0.1:${service.address().port}`;
    const refund = { origin, method: "POST", path: "/charges/{charge}/refunds", confirm: "response" };
    const world = await makeWorld({ settings: { endpoints: { refund } } });
    const owner = world.client("owner");
    await world.must("owner", "send", "builder", "Refund the order", "--key", "k", "--action", "refund");
    await world.must("builder", "claim", "k");
    const page = await signIn(world, { enrol: true });

    await world.must("builder", "ask", "k", "Which order?");
    await visit(page, "operation?key=k");
    await page.getByLabel("Your answer").fill("The first");
    await world.must("builder", "ask", "k", "Which charge?");
    await sees(page, "This is a new question");
    await press(page, "Send the answer");
    await expect.poll(async () => (await world.show("k")).notice?.text).toBe("The first");

    const propose = (charge) => world.ask("builder", "propose", "k", "refund", "--param", `charge=${charge}`);
    await propose("ch_1");
    const read = termsRead(await owner.call("review", { key: "k" }));
    await page.route("**/v1/events", (route) => route.abort());
    await visit(page, "review?key=k");
    await page.reload();
    await sees(page, "ch_1");
    await propose("ch_2");
    await press(page, "Deny…");
    await page.keyboard.insertText("Not that one");
    await press(page, "Send it back");
    await sees(page, "This changed while you were reading");
    expect(codesOf(await owner.call("deny", { key: "k", text: "No", read }))).toEqual(["proposal_changed"]);
    for (const input of [{ text: " \n\u200b" }, { comments: [] }])
      await expect(owner.call("deny", { key: "k", ...input })).rejects.toMatchObject({
        code: "request_malformed",
      });

    await press(page, "Read it as it is now");
    await sees(page, "ch_2");
    await press(page, "Cancel");
    await press(page, APPROVE);
    await sees(page, "It was sent, and the outcome is not known");
    expect([await approveButton(page).count(), received]).toEqual([0, 1]);
    expect(await page.locator("main").textContent()).not.toContain("approved nothing");
  });
});
