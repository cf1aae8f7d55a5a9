import { useId, useState } from "react";
import type { ChangedFileView, Description } from "../../../src/api/review.ts";
import type { Pins } from "../../../src/api/views.ts";
import { Code, counted, Prose, Text } from "../../shared/text.tsx";
import { Chips, Facts } from "../parts/facts.tsx";
import { Notice, Panel } from "../parts/states.tsx";
import { Changes } from "./changes.tsx";
import { LineCounts } from "./file.tsx";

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

export function Push({ push, pins }: { push: Extract<Description, { kind: "push" }>; pins: Pins }) {
  const { base, commits, overall, conflicts } = push;
  const group = useId();
  const [chosenId, choose] = useState<string>();
  const chosen = commits.find(({ id }) => id === chosenId);
  const tip = pins.expected_old === "new" ? "None: the branch is new" : <Code>{pins.expected_old}</Code>;
  return (
    <>
      <Panel title="Push">
        <div className="halves">
          <Facts
            rows={[
              ["To", <Code key="to">{`${pins.remote}:${pins.branch}`}</Code>],
              ["Commit", <Code key="commit">{pins.commit}</Code>],
              ["Pinned tip", tip],
              ["Base", base && <Code key="base">{`${base.branch} at ${base.commit.slice(0, 12)}`}</Code>],
            ]}
          />
          <fieldset className="commits" aria-label="What the diff shows">
            <label>
              <input type="radio" name={group} checked={!chosen} onChange={() => choose(undefined)} />
              <strong>
                <Text>{`The whole change${base ? `, merged into ${base.branch}` : ""}`}</Text>
              </strong>
              <Totals files={overall} />
            </label>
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
        {conflicts.length > 0 && (
          <Notice tone="warn" title="It will conflict with the base in">
            <Chips items={conflicts} />
          </Notice>
        )}
      </Panel>
      {chosen && (
        <Panel title={`${chosen.parents.length > 1 ? "Merge" : "Commit"} ${chosen.id.slice(0, 12)}`}>
          <Prose>{chosen.message}</Prose>
          <p className="muted">
            It names <Text>{chosen.author}</Text> as its author.
            {chosen.parents.length === 2 && " The diff shows where it differs from git's own merge."}
          </p>
        </Panel>
      )}
      <Changes key={chosenId} files={chosen?.files ?? overall} />
    </>
  );
}
