import type { Review } from "../../../src/api/review.ts";
import { Notice, Reasons } from "../parts/states.tsx";
import { Push } from "./push.tsx";

export function Proposal({ id, proposal }: { id: string; proposal: Review["proposals"][number] }) {
  const { approval, description, lacks } = proposal;
  const others = lacks.filter(({ code }) => !code.startsWith("approv"));
  return (
    <>
      {others.length > 0 && (
        <Notice tone="warn" title="Beside your approval, it waits for">
          <Reasons reasons={others} id={id} />
        </Notice>
      )}
      <Push push={description} pins={approval.params} />
    </>
  );
}
