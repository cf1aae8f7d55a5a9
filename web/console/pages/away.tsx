import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { Authority, Landing } from "../../../src/api/away.ts";
import {
  describeAuthority,
  describeGrantEnd,
  describeLanding,
  describeSize,
} from "../../../src/api/away-text.ts";
import { GIT_PUSH } from "../../../src/api/effect-types.ts";
import { counted, Text } from "../../shared/text.tsx";
import { call, type Output } from "../api.ts";
import { LandedContent } from "../away/content.tsx";
import { Moment } from "../parts/facts.tsx";
import { ForgeLink } from "../parts/forge-link.tsx";
import { Pager } from "../parts/pager.tsx";
import { Empty, Heading, Loaded, Setback } from "../parts/states.tsx";
import { liveQuery, refresh } from "../queries.ts";
import { type Params, to } from "../route.ts";
import { RevokeButton } from "../stops/stop-buttons.tsx";

function Allowed({ authority }: { authority: Authority }) {
  const ended = authority.by === "grant" && describeGrantEnd(authority.grant);
  return (
    <p>
      <Text>{describeAuthority(authority)}</Text> {ended}
    </p>
  );
}

function Row({ landing, isOpen, onToggle }: { landing: Landing; isOpen: boolean; onToggle(): void }) {
  const { key, time, effect, link, authority } = landing;
  const size = describeSize(landing);
  const grant = authority.by === "grant" ? authority.grant : undefined;
  return (
    <li className="flow">
      <div className="card panel landing">
        <h2>
          <Text>{describeLanding(landing)}</Text>
        </h2>
        <p className="muted">
          <Moment time={time} />
          {size && ` · ${size}`} ·{" "}
          <a href={to("operation", { key })}>
            <Text>{key}</Text>
          </a>{" "}
          {link && <ForgeLink {...link} />}
        </p>
        <Allowed authority={authority} />
        <div className="actions">
          <button type="button" aria-expanded={isOpen} onClick={onToggle}>
            {isOpen ? "Hide" : "Show"} the {effect.type === GIT_PUSH ? "diff" : "details"}
          </button>
          {grant && !describeGrantEnd(grant) && <RevokeButton grant={grant} label="Revoke the grant" />}
        </div>
      </div>
      {isOpen && <LandedContent landing={landing} />}
    </li>
  );
}

function Listing({ page, after }: { page: Output<"unseen">; after: string | undefined }) {
  const { landings, count, next, seen_until, as_of } = page;
  // One at a time, since the viewer's keys act on the diff that is open.
  const [open, setOpen] = useState<number>();
  // What lands while the page is open waits for a click, so that it is never marked as seen by surprise.
  const [shownAsOf, setShownAsOf] = useState(as_of);
  const shown = landings.filter(({ receipt }) => receipt <= shownAsOf);
  const arrived = landings.length - shown.length;
  const marking = useMutation({
    mutationFn: () => call("markSeen", { receipts: shown.map(({ receipt }) => receipt) }),
    onSuccess: () => refresh().then(() => scrollTo(0, 0)),
  });
  const since = seen_until && (
    <>
      {" "}
      You have marked everything up to <Moment time={seen_until} /> as seen.
    </>
  );
  if (count === 0) {
    return (
      <Empty title="Nothing new has landed without a review">
        <p>
          Whatever lands under a grant or an approval given in advance is listed here until you mark it as
          seen.{since}
        </p>
      </Empty>
    );
  }
  return (
    <>
      <p>
        {counted(count, "change")} landed with no review by a person. The oldest is first.{since}
      </p>
      {shown.length > 0 && (
        <ol className="plain flow" aria-label="Unreviewed changes, oldest first">
          {shown.map((landing) => (
            <Row
              key={landing.receipt}
              landing={landing}
              isOpen={open === landing.receipt}
              onToggle={() => setOpen(open === landing.receipt ? undefined : landing.receipt)}
            />
          ))}
        </ol>
      )}
      <Setback of={marking} />
      <div className="pager marking">
        {after === undefined && shown.length > 0 && (
          <button
            type="button"
            className="primary"
            disabled={marking.isPending}
            // The second half of a double click would mark the next page, which nobody has seen.
            onClick={({ detail }) => detail < 2 && marking.mutate()}
          >
            Mark {shown.length === 1 ? "this one" : `these ${shown.length}`} as seen
          </button>
        )}
        {arrived > 0 && (
          <button type="button" onClick={() => setShownAsOf(as_of)}>
            Show {counted(arrived, "new change")}
          </button>
        )}
      </div>
      {after !== undefined && (
        <p className="muted">Changes are marked as seen in order, from the first page.</p>
      )}
      <Pager first={after && to("away")} next={next ? to("away", { after: String(next) }) : undefined} />
    </>
  );
}

export function Away({ params: { after } }: { params: Params }) {
  const page = useQuery({
    ...liveQuery("unseen", { after: after === undefined ? undefined : Number(after) }),
    gcTime: 0,
  });
  return (
    <>
      <Heading title="While you were away" />
      <Loaded query={page}>{(found) => <Listing key={after} page={found} after={after} />}</Loaded>
    </>
  );
}
