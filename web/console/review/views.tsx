import { type ReactNode, useId, useMemo, useState } from "react";
import type { ChangedFileView } from "../../../src/api/review.ts";
import {
  hasReadEarlier,
  hasTipMoved,
  landingOf,
  NOT_COMPARED,
  omissionsOf,
  type PushDescription,
  type PushVersion,
  sinceWhen,
} from "../../../src/api/review-views.ts";
import { Code, counted, Prose, Text } from "../../shared/text.tsx";
import { Panel } from "../parts/states.tsx";
import { Changes } from "./changes.tsx";
import { LineCounts } from "./file.tsx";
import { useSubject } from "./view.ts";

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

interface View {
  name: string;
  label: ReactNode;
  files: ChangedFileView[];
  /** The commit that has its new side, if one has. */
  commit: string | undefined;
  /** What it leaves out. */
  notes: string[];
  ifEmpty?: string;
}

function viewsOf(proposal: PushVersion, push: PushDescription, hasLanded: boolean): View[] {
  const { last_look, approval } = proposal;
  const { commit } = approval.params;
  const { base, commits, overall, landing, replaced, since } = push;
  const merged = `Merged into ${base?.branch}`;
  const lands = landingOf(push).changes;
  const label = hasLanded ? "What landed" : replaced ? "What changed between the two versions" : "What lands";
  const uncompared =
    last_look?.verdict && !since && commit
      ? [`It has been pushed again since ${sinceWhen(last_look)}. ${NOT_COMPARED}`]
      : [];
  const first = {
    name: "landing",
    label: push.kind === "merge" ? merged : label,
    files: lands,
    commit,
    notes: [...uncompared, ...omissionsOf(push, landingOf(push))],
  };
  const views: View[] = [
    replaced ? { ...first, ifEmpty: "No file differs between the two versions" } : first,
  ];
  if (since && last_look) {
    views.splice(hasReadEarlier(proposal) ? 0 : 1, 0, {
      name: `since ${last_look.pins.commit}`,
      label: `Since ${sinceWhen(last_look)}`,
      files: since.changes,
      commit,
      notes: [
        hasTipMoved(proposal)
          ? "The branch has moved, so more than this may be new to you."
          : "Only what is new to you.",
        `You approve all that lands: ${counted(lands.length, "file")}.`,
        ...omissionsOf(push, since),
      ],
      ifEmpty: `No file has changed since ${sinceWhen(last_look)}`,
    });
  }
  if (base && (landing || replaced))
    views.push({
      name: `merged ${base.commit}`,
      label: merged,
      files: overall,
      commit: undefined,
      notes: [],
      ifEmpty: `The whole branch changes no file of ${base.branch}`,
    });
  const ofCommits = commits.map(({ id, message, files }) => ({
    name: id,
    label: (
      <>
        <Code>{id.slice(0, 7)}</Code> <Text>{message.replace(/\n.*/s, " …")}</Text>
      </>
    ),
    files,
    commit: commit && id,
    notes: [],
  }));
  return [...views, ...ofCommits];
}

/** The diff, and the choice of what it compares. */
export function Views({ proposal, push }: { proposal: PushVersion; push: PushDescription }) {
  const group = useId();
  const hasLanded = useSubject().landed !== undefined;
  const views = useMemo(() => viewsOf(proposal, push, hasLanded), [proposal, push, hasLanded]);
  const [chosen, choose] = useState(0);
  const view = views[chosen];
  if (!view) return null;
  const { name, notes, label: _, ...diff } = view;
  const { commit, head, expected_old, base_tip } = proposal.approval.params;
  const one = push.commits.find(({ id }) => id === name);
  return (
    <>
      <fieldset className="views" aria-label="What the diff shows">
        {views.map(({ name, label, files }, index) => (
          <label key={name}>
            <input type="radio" name={group} checked={index === chosen} onChange={() => choose(index)} />
            <span>{typeof label === "string" ? <Text>{label}</Text> : label}</span>
            <Totals files={files} />
          </label>
        ))}
      </fieldset>
      {notes.length > 0 && (
        <p className="muted">
          <Text>{notes.join(" ")}</Text>
        </p>
      )}
      {one && (
        <Panel title={`${one.parents.length > 1 ? "Merge" : "Commit"} ${one.id.slice(0, 12)}`}>
          <Prose>{one.message}</Prose>
          <p className="muted">
            It names <Text>{one.author}</Text> as its author.
            {one.parents.length === 2 && " The diff shows where it differs from git's own merge."}
          </p>
        </Panel>
      )}
      <Changes key={name} name={`${expected_old ?? base_tip} ${commit ?? head} ${name}`} {...diff} />
    </>
  );
}
