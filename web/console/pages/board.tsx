import type { OperationView } from "../../../src/api/views.ts";
import { STATES } from "../../../src/api/vocabulary.ts";
import { Hint, sentence, spoken, Text, visible } from "../../shared/text.tsx";
import { STATE_TONES } from "../../shared/tones.ts";
import type { Output } from "../api.ts";
import { UnseenNotice } from "../away/unseen-notice.tsx";
import { Age, causeOf, Moment, Parties, StateBadge } from "../parts/facts.tsx";
import { Filter } from "../parts/filter.tsx";
import { actionFor, GROUPS, groupOf, type Person, whoCanMeet } from "../parts/needs.ts";
import { Pager } from "../parts/pager.tsx";
import { Empty, Heading, Loaded, Notice } from "../parts/states.tsx";
import { useLive, useSession } from "../queries.ts";
import { type Params, to } from "../route.ts";

function Row({ operation, person }: { operation: OperationView; person: Person | undefined }) {
  const { operation_id: key, title = key, state, purpose, since, attempts, need, response } = operation;
  const action = actionFor(operation, person);
  return (
    <li className="row">
      <div className="state">
        <StateBadge state={state} />
      </div>
      <div className="name">
        <a href={to("operation", { key })}>
          <Text>{title}</Text>
        </a>
        <p className="muted">
          <Text>{purpose}</Text>
        </p>
      </div>
      <div className="cause">
        <Text>{causeOf(operation)}</Text>
        <p className="muted">
          <Parties {...operation} />
          {attempts > 1 && ` · attempt ${attempts}`}
          {need && person && !action && <Text>{` · for ${whoCanMeet(need)}`}</Text>}
        </p>
      </div>
      {need && (
        <p className="muted advice">
          <Hint id={key}>{response}</Hint>
        </p>
      )}
      <Age since={since} />
      {action && (
        <a
          className={action.page === "review" ? "button primary" : "button"}
          href={to(action.page, { key })}
          aria-label={`${action.label} ${visible(title)}`}
        >
          {action.label}
        </a>
      )}
    </li>
  );
}

function Listing({ page, params }: { page: Output<"search">; params: Params }) {
  const { operations, next, searched_back_to: reach } = page;
  const person = useSession();
  if (operations.length === 0 && !reach) return <Nothing params={params} />;
  const groups = GROUPS.map((title) => ({
    title,
    members: operations.filter((operation) => groupOf(operation) === title),
  })).filter(({ members }) => members.length > 0);
  return (
    <>
      {groups.map(({ title, members }) => (
        <section key={title} className="group" aria-label={title}>
          <h2>{title}</h2>
          <ul className="card plain rows">
            {members.map((operation) => (
              <Row key={operation.operation_id} operation={operation} person={person} />
            ))}
          </ul>
        </section>
      ))}
      {reach && (
        <Notice tone="warn" title="Older operations have not been searched">
          <p>
            {operations.length === 0 ? "Nothing matches" : "These are the matches"} back to{" "}
            <Moment time={reach} />. The next page goes further back. A whole key or branch name is found at
            any age.
          </p>
        </Notice>
      )}
      <Pager
        first={params.after && to("", { ...params, after: undefined })}
        next={next && to("", { ...params, after: next })}
      />
    </>
  );
}

function Nothing({ params: { find, state, after } }: { params: Params }) {
  if (!find && !state && !after) {
    return (
      <Empty title="No handoffs yet">
        <p>
          Run an agent with <code>waybill run claude</code>, or send it a task as below. Its work appears here
          at once.
        </p>
        <pre className="block">
          waybill send builder "Add a --version flag" --push origin:agent/version --paths 'src/**'
        </pre>
      </Empty>
    );
  }
  return (
    <Empty title={find ? `Nothing ${after ? "older " : ""}matches` : "Nothing here"}>
      {find && (
        <p>
          Search finds the start of any word in a key, purpose, branch or name, and the start of a commit's
          id.
        </p>
      )}
      <a href={to("")}>Show all operations</a>
    </Empty>
  );
}

function Counts({ counts = {}, chosen }: { counts: Output<"status">["counts"]; chosen: string | undefined }) {
  return (
    <nav className="counts" aria-label="States">
      {STATES.map((state) => (
        <a
          key={state}
          className="card"
          href={to("", { state: state === chosen ? undefined : state })}
          aria-current={state === chosen}
          data-tone={counts[state] ? STATE_TONES[state] : "plain"}
        >
          <strong>{(counts[state] ?? 0).toLocaleString("en")}</strong> {sentence(spoken(state))}
        </a>
      ))}
    </nav>
  );
}

export function Board({ params }: { params: Params }) {
  const { after } = params;
  const text = params.find?.trim() ?? "";
  const state = STATES.find((each) => each === params.state);
  const board = useLive("status", text ? { limit: 1 } : { state, after });
  const found = useLive(
    "search",
    { text, after: after === undefined ? undefined : Number(after) },
    text !== "",
  );
  const { counts } = board.data ?? {};
  return (
    <>
      <Heading title="Operations">
        <Filter
          label="Search word, branch, commit"
          value={params.find}
          addressFor={(find) => to("", { find })}
        />
      </Heading>
      <UnseenNotice />
      {counts && <Counts counts={counts} chosen={state} />}
      <Loaded<Output<"search">> query={text ? found : board}>
        {(page) => <Listing page={page} params={params} />}
      </Loaded>
    </>
  );
}
