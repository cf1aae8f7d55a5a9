import { useLive } from "../queries.ts";
import { to } from "../route.ts";
import { useKeys } from "./keys.ts";

const LOOKED_THROUGH = 100;

/** The way to the next review that waits for this person, in the order of the queue. */
export function NextReview({ id, name, isMain = false }: { id: string; name: string; isMain?: boolean }) {
  const queue = useLive("queue", { limit: LOOKED_THROUGH }).data?.operations ?? [];
  const here = queue.findIndex(({ operation_id }) => operation_id === id);
  const others = [...queue.slice(here + 1), ...queue.slice(0, Math.max(here, 0))].filter(
    ({ waiting_for = "" }) =>
      /^(?:approval|review):(.*)/.exec(waiting_for)?.[1]?.split(",").includes(name) ?? true,
  );
  const next = others[0] && to("review", { key: others[0].operation_id });
  useKeys({ n: next !== undefined && (() => location.assign(next)) });
  if (!next)
    return (
      isMain && (
        <a className="button" href={to("")}>
          Back to the board
        </a>
      )
    );
  return (
    <a className={isMain ? "button primary" : "button"} href={next}>
      Next<span className={isMain ? undefined : "on-wide"}> review</span>
      {isMain && ` (${others.length} waiting)`}
    </a>
  );
}
