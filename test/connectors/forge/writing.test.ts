import { expect, test, vi } from "vitest";
import { markIn, sendOnce } from "../../../src/connectors/forge/writing.ts";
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
