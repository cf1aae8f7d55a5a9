import { expect, test } from "vitest";
import type { Review } from "../../src/api/review.ts";
import { hasReadEarlier, type ProposalView } from "../../src/api/review-views.ts";
import { routineBranchesOf, termsToSign } from "../../src/api/routine.ts";

function push(branch: string, more: Partial<ProposalView> = {}) {
  const params = { remote: "origin", branch, expected_old: "a" };
  const approval: ProposalView["approval"] = { action: branch, params };
  return { approval, may_go_routine: true, findings: [], ...more } as ProposalView;
}

test("the choice of routine pushes names every branch for which it signs a grant", () => {
  const other = push("old", { may_go_routine: false });
  expect(routineBranchesOf({ proposals: [push("fix"), other] } as Review)).toBe("this branch");

  const review = { proposals: [push("fix"), push("release"), other] } as Review;
  const granting = termsToSign(review, { routine: {} }, 0).filter(({ params }) => "routine_uses" in params);
  expect(granting.map(({ action }) => action)).toEqual(["fix", "release"]);
  expect(routineBranchesOf(review)).toBe("each of origin:fix and origin:release");
});

test("a second look spares nobody the whole diff once the branch's tip has moved", () => {
  const readAt = (expected_old: string) =>
    push("fix", { last_look: { at: "", pins: { expected_old }, was_opened: true, verdict: "sent_back" } });
  expect(hasReadEarlier(readAt("a"))).toBe(true);
  expect(hasReadEarlier(readAt("b"))).toBe(false);
});
