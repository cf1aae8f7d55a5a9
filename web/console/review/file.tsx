import { memo, useState } from "react";
import type { ChangedFileView } from "../../../src/api/review.ts";
import { Code, counted, spoken } from "../../shared/text.tsx";
import { Patch } from "./patch.tsx";

export const FIRST_LINES = 300;
/** A minified file has few lines, and is no quicker to draw for that. */
const CHARACTERS_A_LINE = 200;
const ORDINARY_MODE = "100644";

const FLAG_MEANINGS: Record<string, string> = {
  binary: "A binary file. Its content cannot be shown, and is part of what you approve.",
  symlink: "A symbolic link. The text below is where it points.",
  submodule: "A submodule. What the commit named below holds was not inspected.",
  invisible_characters: "It holds characters that hide or reorder text. Each is marked with its code point.",
  cut: "Cut for size. The rest cannot be shown, and is part of what you approve.",
};

export function LineCounts({ additions, deletions }: Pick<ChangedFileView, "additions" | "deletions">) {
  return (
    <span className="line-counts">
      <span data-tone="good">+{additions}</span> <span data-tone="bad">−{deletions}</span>
    </span>
  );
}

function modeOf({ oldMode, newMode }: ChangedFileView): string | undefined {
  if (newMode === null || newMode === oldMode) return undefined;
  if (oldMode !== null) return `mode ${oldMode} → ${newMode}`;
  return newMode === ORDINARY_MODE ? undefined : `mode ${newMode}`;
}

export const FileDiff = memo(({ file }: { file: ChangedFileView }) => {
  const { path, status, flags, patch } = file;
  const [lines, setLines] = useState(FIRST_LINES);
  const drawn = patch
    .slice(0, lines * CHARACTERS_A_LINE)
    .split("\n", lines)
    .join("\n");
  const rest = patch.slice(drawn.length).replace(/^\n$/, "");
  const badges = [...flags.filter((flag) => flag !== "mode_change").map(spoken), modeOf(file) ?? []].flat();
  return (
    <article className="card file">
      <header>
        <h3>
          <Code>{path}</Code>
        </h3>
        {status !== "modified" && <span className="badge">{spoken(status)}</span>}
        {badges.map((badge) => (
          <span key={badge} className="badge" data-tone="warn">
            {badge}
          </span>
        ))}
        <LineCounts {...file} />
      </header>
      {flags.map(
        (flag) =>
          FLAG_MEANINGS[flag] && (
            <p key={flag} className="caveat">
              {FLAG_MEANINGS[flag]}
            </p>
          ),
      )}
      {drawn && <Patch text={drawn} />}
      {rest && (
        <p className="caveat">
          <button type="button" onClick={() => setLines(lines * 4)}>
            Show more
          </button>{" "}
          {counted(rest.replace(/^\n|\n$/g, "").split("\n").length, "more line")} of this file
        </p>
      )}
    </article>
  );
});
