import type { ReactNode } from "react";
import { NOT_ITS_COMMIT } from "../../../src/api/ref-text.ts";
import type { Description } from "../../../src/api/review.ts";
import type { ProposalView, PushDescription } from "../../../src/api/review-views.ts";
import type { Pins } from "../../../src/api/views.ts";
import { isDeletion } from "../../../src/api/wording.ts";
import { Code, counted, Prose, Text } from "../../shared/text.tsx";
import { Chips, Facts } from "../parts/facts.tsx";
import { ForgeLink } from "../parts/forge-link.tsx";
import { Notice, Panel } from "../parts/states.tsx";
import { Changes } from "./changes.tsx";
import { LfsFiles } from "./lfs.tsx";
import { Views } from "./views.tsx";

interface Props {
  proposal: ProposalView;
  push: PushDescription;
}

function Dropped({ dropped }: Pick<NonNullable<PushDescription["replaced"]>, "dropped">) {
  if (dropped.length === 0)
    return <p className="muted">No commit is lost: the base branch has all that this removes.</p>;
  const tone = dropped.some(({ by_others }) => by_others) ? "bad" : "warn";
  return (
    <Notice tone={tone} title={`It drops ${counted(dropped.length, "commit")}`}>
      <ul className="plain">
        {dropped.map(({ id, subject, author, by_others }) => (
          <li key={id}>
            {by_others && <strong>Warning, {NOT_ITS_COMMIT}: </strong>}
            <Code>{id.slice(0, 12)}</Code> <Text>{`${subject} (by ${author})`}</Text>
          </li>
        ))}
      </ul>
    </Notice>
  );
}

function Deletion({ push: { replaced }, pins }: { push: PushDescription; pins: Pins }) {
  return (
    <>
      <Panel title="Deletion of a branch">
        <Facts
          rows={[
            ["Delete", <Code key="branch">{`${pins.remote}:${pins.branch}`}</Code>],
            ["Now at", <Code key="tip">{pins.expected_old}</Code>],
          ]}
        />
        <Dropped dropped={replaced?.dropped ?? []} />
      </Panel>
      <Changes name={`deletion ${pins.expected_old}`} files={replaced?.changes ?? []} />
    </>
  );
}

export function Push({ proposal, push }: Props) {
  const pins = proposal.approval.params;
  return isDeletion(pins) ? (
    <Deletion push={push} pins={pins} />
  ) : (
    <Commits proposal={proposal} push={push} />
  );
}

type Rows = [string, ReactNode][];

function mergeFacts(merge: Extract<Description, { kind: "merge" }>, pins: Pins): Rows {
  const { number, url, repository, method, title, body } = merge;
  return [
    ["Pull request", <ForgeLink key="link" number={number} url={url} />],
    ["Repository", <Code key="repository">{repository}</Code>],
    ["Head", <Code key="head">{`${pins.branch} at ${pins.head}`}</Code>],
    ["Method", method],
    ["Message", title && <Prose key="message">{`${title}\n\n${body}`.trimEnd()}</Prose>],
  ];
}

function Commits({ proposal, push }: Props) {
  const pins = proposal.approval.params;
  const { base, conflicts, replaced } = push;
  const tip =
    pins.expected_old === "new" ? "Nothing yet: the branch is new" : <Code>{pins.expected_old}</Code>;
  const pushFacts: Rows = [
    ["To", <Code key="to">{`${pins.remote}:${pins.branch}`}</Code>],
    ["Commit", <Code key="commit">{pins.commit}</Code>],
    ["Branch is at", tip],
  ];
  return (
    <>
      {replaced && <Dropped dropped={replaced.dropped} />}
      {conflicts.length > 0 && (
        <Notice tone="warn" title="These files will conflict when the branch is merged into its base">
          <Chips items={conflicts} />
        </Notice>
      )}
      <Views proposal={proposal} push={push} />
      {push.lfs && <LfsFiles files={push.lfs} />}
      <Panel title={push.kind === "merge" ? "Merge of a pull request" : replaced ? "Forced push" : "Push"}>
        <Facts
          rows={[
            ...(push.kind === "merge" ? mergeFacts(push, pins) : pushFacts),
            ["Base", base && <Code key="base">{`${base.branch} at ${base.commit.slice(0, 12)}`}</Code>],
          ]}
        />
      </Panel>
    </>
  );
}
