import { counted } from "../../shared/text.tsx";
import { useLive } from "../queries.ts";
import { to } from "../route.ts";

function describeCount(count: number | undefined, hasFailed: boolean): string {
  if (hasFailed) return "the broker could not count what landed with no review.";
  if (count === undefined) return "counting what landed with no review…";
  return count === 0
    ? "no new change landed without a review."
    : `${counted(count, "change")} landed with no review.`;
}

/** The board's way to what landed with no review. It stands out only when there is something to see. */
export function UnseenNotice() {
  const { data, isError } = useLive("unseenCount", {});
  return (
    <p className={data?.count ? "lead" : "muted"} data-tone={data?.count ? "info" : undefined}>
      <span>
        <a href={to("away")}>While you were away</a>: {describeCount(data?.count, isError)}
      </span>
    </p>
  );
}
