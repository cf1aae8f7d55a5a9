import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { OperationDetail } from "../../../src/api/views.ts";
import { Text, visible } from "../../shared/text.tsx";
import { StateBadge } from "../parts/facts.tsx";
import { Panel } from "../parts/states.tsx";
import { liveQuery } from "../queries.ts";
import { to } from "../route.ts";

const FEW = 6;

interface Relative {
  id: string;
  tie: string;
}

function relativesOf({ depends_on = [], parent, dependants, children }: OperationDetail) {
  const tied = (tie: string, ids: string[]): Relative[] => ids.map((id) => ({ id, tie }));
  return {
    before: [
      ...tied("passed it on", parent === undefined ? [] : [parent]),
      ...tied("comes first", depends_on),
    ],
    after: [...tied("waits for it", dependants), ...tied("is part of it", children)],
  };
}

export function hasRelatives(operation: OperationDetail): boolean {
  return Object.values(relativesOf(operation)).some((side) => side.length > 0);
}

function Node({ id, tie }: Relative) {
  const { data } = useQuery(liveQuery("show", { key: id }));
  return (
    <a className="node card" href={to("operation", { key: id })} title={visible(id)}>
      <strong>
        <Text>{data?.title ?? id}</Text>
      </strong>
      <span className="muted">
        {data && <StateBadge state={data.state} />} {tie}
      </span>
    </a>
  );
}

/** Rows are all of one height, so each edge runs between the middle of its row and the middle of the side. */
function Side({ relatives, isBefore }: { relatives: Relative[]; isBefore: boolean }) {
  if (relatives.length === 0) return null;
  const rows = relatives.length;
  const edge = (row: number) => {
    const [from, until] = isBefore ? [row + 0.5, rows / 2] : [rows / 2, row + 0.5];
    return `M0 ${from} C.5 ${from} .5 ${until} 1 ${until}`;
  };
  return (
    <div className={isBefore ? "side before" : "side after"}>
      <ul className="plain" aria-label={isBefore ? "Before it" : "After it"}>
        {relatives.map((relative) => (
          <li key={relative.tie + relative.id}>
            <Node {...relative} />
          </li>
        ))}
      </ul>
      <svg viewBox={`0 0 1 ${rows}`} preserveAspectRatio="none" aria-hidden="true">
        <path d={relatives.map((_, row) => edge(row)).join(" ")} />
      </svg>
    </div>
  );
}

export function Graph({ operation }: { operation: OperationDetail }) {
  const [limit, setLimit] = useState(FEW);
  const { before, after } = relativesOf(operation);
  const undrawn = before.slice(limit).length + after.slice(limit).length;
  return (
    <Panel title="Dependencies">
      <div className="graph">
        <Side relatives={before.slice(0, limit)} isBefore />
        <div className="node card self">
          <strong>
            <Text>{operation.title ?? operation.operation_id}</Text>
          </strong>
          <span>
            <StateBadge state={operation.state} />
          </span>
        </div>
        <Side relatives={after.slice(0, limit)} isBefore={false} />
      </div>
      {undrawn > 0 && (
        <button type="button" onClick={() => setLimit(limit * 4)}>
          Show more of the other {undrawn}
        </button>
      )}
    </Panel>
  );
}
