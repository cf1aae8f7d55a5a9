import { expect, test, vi } from "vitest";
import { issuesClosedBy } from "../../../src/connectors/forge/closing.ts";
import { marked, markIn, sendOnce, summonsIn } from "../../../src/connectors/forge/writing.ts";
import { MINUTE } from "../../../src/protocol/time.ts";

test("a stop that comes during the last look at the forge keeps the write from going", async () => {
  let isStopped = false;
  const send = vi.fn(async () => ({ ok: true }));
  const forge = { access: { token: async () => "" } };
  const check = async () => {
    isStopped = true;
  };
  const outcomeWith = async (sending) =>
    (await sendOnce(forge, sending)(Date.now() + MINUTE, async () => isStopped)).outcome;
  expect([await outcomeWith({ send }), await outcomeWith({ check, send })]).toEqual(["accepted", "refused"]);
  expect(send).toHaveBeenCalledTimes(1);
});

test("a reply that quotes the broker's comment is not taken for the broker's", () => {
  const mark = `<!-- waybill:${"0".repeat(32)} -->`;
  expect([`Done\r\n\r\n${mark}\r\n`, `> Done\n> ${mark}`, `${mark}\n\nIt is not`].map(markIn)).toEqual([
    mark,
    undefined,
    undefined,
  ]);
});

test("an agent's words carry no mark but the broker's", () => {
  const [ours, other] = ["0", "1"].map((digit) => `<!-- waybill:${digit.repeat(32)} -->`);
  expect(marked(`Hello\n\n${other}`, undefined)).toBe("Hello");
  expect(marked(`Hello\n\n${ours}\nMore ${other}`, ours)).toBe(`Hello\n\nMore\n\n${ours}`);
});

test.each([
  [`${" ".repeat(100)}/deploy`, "/deploy"],
  ["Hello\n\u00a0/lgtm", "/lgtm"],
  ["&#64;bot merge", "&#64;bot"],
  ["See src/a.js, or mail a@example.com", undefined],
])("what a bot would act on is found in %j", (text, summons) => {
  expect(summonsIn(text)).toBe(summons);
});

test("the issues that a text closes are named, each with its repository if that is another", () => {
  const texts = [
    "Closes #1, and see #2. **Fixes:** Team/App#3",
    "resolved team/ops#4\nfix https://git.example.com/team/ops/issues/5",
  ];
  expect(issuesClosedBy(texts, "team/app")).toEqual(["#1", "#3", "team/ops#4", "team/ops#5"]);
});
