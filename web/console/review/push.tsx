import { type ReactNode, useId, useState } from "react";
import { NOT_ITS_COMMIT } from "../../../src/api/ref-text.ts";
import type { ChangedFileView, Description } from "../../../src/api/review.ts";
import type { Pins } from "../../../src/api/views.ts";
import { isDeletion } from "../../../src/api/wording.ts";
import { Code, counted, Prose, Text } from "../../shared/text.tsx";
import { Chips, Facts } from "../parts/facts.tsx";
import { ForgeLink } from "../parts/forge-link.tsx";
import { Notice, Panel } from "../parts/states.tsx";
import { Changes } from "./changes.tsx";
import { LineCounts } from "./file.tsx";
import { LfsFiles } from "./lfs.tsx";

function Totals({ files }: { files: ChangedFileView[] }) {
  const flagged = files.filter(({ flags }) => flags.length > 0).length;
  const sum = (side: "additions" | "deletions") => files.reduce((total, file) => total + file[side], 0);
  return (
    <span className="totals">
      {flagged > 0 && (
        <span className="badge" data-tone="warn">
          {flagged} flagged
        </span>
      )}
      <span className="muted">{counted(files.length, "file")}</span>
      <LineCounts additions={sum("additions")} deletions={sum("deletions")} />
    </span>
  );
}

type PushDescription = Extract<Description, { kind: "push" }>;

/** In place of a commit's id, for the difference between a rewrite's two versions. */
const VERSIONS = "versions";

function Dropped({ dropped }: Pick<NonNullable<PushDescription["replaced"]>, "dropped">) {
  if (dropped.length === 0) return <p className="muted">It drops no commit that the base lacks.</p>;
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
            ["Pinned tip", <Code key="tip">{pins.expected_old}</Code>],
          ]}
        />
        <Dropped dropped={replaced?.dropped ?? []} />
      </Panel>
      <Changes files={replaced?.changes ?? []} />
    </>
  );
}

export function Push(props: { push: PushDescription; pins: Pins }) {
  return isDeletion(props.pins) ? <Deletion {...props} /> : <Commits {...props} />;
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

export function Commits({
  push,
  pins,
}: {
  push: Extract<Description, { kind: "push" | "merge" }>;
  pins: Pins;
}) {
  const { base, commits, overall, conflicts, replaced } = push;
  const group = useId();
  const [chosenId, choose] = useState<string>();
  const chosen = commits.find(({ id }) => id === chosenId);
  const tip = pins.expected_old === "new" ? "None: the branch is new" : <Code>{pins.expected_old}</Code>;
  const pushFacts: Rows = [
    ["To", <Code key="to">{`${pins.remote}:${pins.branch}`}</Code>],
    ["Commit", <Code key="commit">{pins.commit}</Code>],
    ["Pinned tip", tip],
  ];
  return (
    <>
      <Panel title={push.kind === "merge" ? "Merge of a pull request" : replaced ? "Forced push" : "Push"}>
        <div className="halves">
          <Facts
            rows={[
              ...(push.kind === "merge" ? mergeFacts(push, pins) : pushFacts),
              ["Base", base && <Code key="base">{`${base.branch} at ${base.commit.slice(0, 12)}`}</Code>],
            ]}
          />
          <fieldset className="commits" aria-label="What the diff shows">
            <label>
              <input
                type="radio"
                name={group}
                checked={chosenId === undefined}
                onChange={() => choose(undefined)}
              />
              <strong>
                <Text>{`The whole change${base ? `, merged into ${base.branch}` : ""}`}</Text>
              </strong>
              <Totals files={overall} />
            </label>
            {replaced && (
              <label>
                <input
                  type="radio"
                  name={group}
                  checked={chosenId === VERSIONS}
                  onChange={() => choose(VERSIONS)}
                />
                <strong>What changed between the two versions</strong>
                <Totals files={replaced.changes} />
              </label>
            )}
            {commits.map(({ id, message, files }) => (
              <label key={id}>
                <input type="radio" name={group} checked={id === chosenId} onChange={() => choose(id)} />
                <span>
                  <Code>{id.slice(0, 7)}</Code> <Text>{message.replace(/\n.*/s, " …")}</Text>
                </span>
                <Totals files={files} />
              </label>
            ))}
          </fieldset>
        </div>
        {replaced && <Dropped dropped={replaced.dropped} />}
        {conflicts.length > 0 && (
          <Notice tone="warn" title="It will conflict with the base in">
            <Chips items={conflicts} />
          </Notice>
        )}
      </Panel>
      {push.lfs && <LfsFiles files={push.lfs} />}
      {chosen && (
        <Panel title={`${chosen.parents.length > 1 ? "Merge" : "Commit"} ${chosen.id.slice(0, 12)}`}>
          <Prose>{chosen.message}</Prose>
          <p className="muted">
            It names <Text>{chosen.author}</Text> as its author.
            {chosen.parents.length === 2 && " The diff shows where it differs from git's own merge."}
          </p>
        </Panel>
      )}
      <Changes
        key={chosenId}
        files={(chosenId === VERSIONS ? replaced?.changes : chosen?.files) ?? overall}
      />
    </>
  );
}
