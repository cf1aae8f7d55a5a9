import { expect, test } from "vitest";
import { grantTerms, INDEX } from "../../../src/decide/core/indexes.ts";
import { formatTime } from "../../../src/protocol/time.ts";
import { entryText, isInRange } from "../../../src/store/store.ts";

const NOW = Date.UTC(2030, 0, 1);
const grant = (receiver, { lasts = 1, used = 0, revoked = false } = {}) => ({
  signed: { receiver, uses: 2, expires_at: formatTime(NOW + lasts) },
  used,
  revoked,
});
const GRANTS = {
  live: grant("bot", { used: 1 }),
  expired: grant("bot", { lasts: -1 }),
  usedUp: grant("bot", { used: 2 }),
  revoked: grant("bot", { revoked: true }),
  longerName: grant("bot-2"),
};
const within = (ranges) =>
  Object.keys(GRANTS).filter((key) =>
    grantTerms(GRANTS[key]).some((term) =>
      ranges.some((range) => isInRange(entryText({ term, key }), range)),
    ),
  );

test.each([
  ["a push", [INDEX.usableGrantsOf("bot", NOW)], ["live"]],
  ["revoking an agent", INDEX.grantsOf("bot"), ["live", "expired", "usedUp", "revoked"]],
  ["the list", [INDEX.grants], Object.keys(GRANTS)],
])("%s reads only the grants that concern it", (_, ranges, keys) => {
  expect(within(ranges)).toEqual(keys);
});
