import { expect, test } from "vitest";
import { inert, linkTo, notificationOf, plainText } from "../../../src/api/alert-text.ts";
import { sendingTime } from "../../../src/decide/admin/alerts.ts";

const BOARD = "https://waybill.example/";

test.each([
  ["agent/fix-login_page", "agent/fix-login_page"],
  ["release/1.2.3", "release/1.2.3"],
  ["修正/größe", "修正/größe"],
  ["<!here> <@U123> @all #general", "··here····U123···all··general"],
  ["https://evil.example/x", "https···evil·example/x"],
  ["evil。example", "evil·example"],
  ["192.0.2.1/x", "192·0·2·1/x"],
  ["evil1.2x", "evil1·2x"],
  ["*a* _b_ ~c~ `d` :e: [f](g)", "·a···b···c···d···e···f··g·"],
  ["/start\n<b>&amp;\u202e\u3164\\", "·start··b··amp····"],
  ["x".repeat(61), `${"x".repeat(60)}…`],
])("the name %j is shown as %j", (name, shown) => {
  expect(inert(name)).toBe(shown);
});

const alert = (key, members = {}) => ({
  need: "review",
  round: "first",
  for: [],
  by: "builder",
  effects: [],
  key,
  ...members,
});

test("a key stays inside its link, and comes back whole", () => {
  const key = "a) *b* _c_ evil.com|<@U1>&key=x é-";
  const [, spelt] = linkTo(alert(key), BOARD).split("#/review?");
  expect(spelt).toMatch(/^key=[A-Za-z\d%]+$/);
  expect(new URLSearchParams(spelt).get("key")).toBe(key);
});

test("the longest burst fits every service, and counts what it leaves out", () => {
  const long = "𠀀".repeat(200);
  const effects = [{ type: "git_push", place: long, ref: long, size: {}, flags: ["large"] }];
  const alerts = Array.from({ length: 500 }, () => alert("é".repeat(90), { by: long, effects }));
  const notification = notificationOf(alerts, BOARD);
  expect(Buffer.byteLength(plainText(notification))).toBeLessThan(3000);
  expect(notification.lines.at(-1).text).toBe(`And ${501 - notification.lines.length} more.`);
});

test.each([
  ["once the burst is over", {}, { first: 90, last: 99 }, 102],
  ["during a burst that goes on", {}, { first: 80, last: 99 }, 95],
  ["no sooner than a while after the last", { lastSentAt: 98 }, { first: 99, last: 99 }, 113],
  ["after a pause that was asked for", { failing: { at: 99, pauseMs: 60 } }, { first: 90, last: 90 }, 159],
  [
    "though the clock was set back",
    { lastSentAt: 900, failing: { at: 900, pauseMs: 1 } },
    { first: 90, last: 90 },
    93,
  ],
])("a message goes %s", (_when, channel, due, time) => {
  expect(sendingTime(channel, due, 100, { gatherMs: 3 })).toBe(time);
});
