import { useQuery } from "@tanstack/react-query";
import { memo } from "react";
import type { ChangedFileView } from "../../../src/api/review.ts";
import { isFolded } from "../../../src/api/review-views.ts";
import { Code, counted, spoken } from "../../shared/text.tsx";
import { call } from "../api.ts";
import { Failure } from "../parts/states.tsx";
import { Patch } from "./patch.tsx";
import { type Opening, useSubject } from "./view.ts";

const FIRST_CONTEXT = 20;
/** A patch that ends in fewer unchanged lines than git gives has reached the end of its file. */
const GOES_ON = /(?:\n .*){3}\n$/;
export const FIRST_LINES = 300;
/** A minified file has few lines, and is no quicker to draw for that. */
const CHARACTERS_A_LINE = 200;
const ORDINARY_MODE = "100644";

const FLAG_MEANINGS: Record<string, string> = {
  binary: "A binary file. Its content cannot be shown.",
  symlink: "A symbolic link. The text below is where it points.",
  submodule: "A submodule. What the commit named below holds was not inspected.",
  invisible_characters: "It holds characters that hide or reorder text. Each is marked with its code point.",
  cut: "Cut for size. The rest cannot be shown.",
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

/** The whole file at a commit, fetched once somebody asks for more of it. */
function useLines(commit: string | undefined, path: string, isWanted: boolean) {
  const { id: key, action, landed } = useSubject();
  return useQuery({
    queryKey: ["file", key, commit, path],
    async queryFn() {
      const place = { commit: commit ?? "", path };
      const file = await (landed === undefined
        ? call("reviewFile", { key, action, ...place })
        : call("landedFile", { receipt: landed, ...place }));
      if ("lack" in file) throw new Error(`no more of it can be shown: ${file.lack}`);
      return file.text === "" ? [] : file.text.replace(/\n$/, "").split("\n");
    },
    enabled: isWanted,
    staleTime: Infinity,
  });
}

interface Props {
  file: ChangedFileView;
  /** The commit that has the new side of this diff, if one has. */
  commit: string | undefined;
  opening: Opening | undefined;
  isRead: boolean;
  isSplit: boolean;
  onOpen(path: string, opening: Opening): void;
  onRead(path: string, isRead: boolean): void;
}

function Body({ file, commit, opening = {}, isSplit, onOpen }: Props) {
  const { path, status, flags, patch } = file;
  const { lines = FIRST_LINES, gaps } = opening;
  const { id } = useSubject();
  const whole = useLines(commit, path, gaps !== undefined);
  const drawn = patch
    .slice(0, lines * CHARACTERS_A_LINE)
    .split("\n", lines)
    .join("\n");
  const rest = patch.slice(drawn.length).replace(/^\n$/, "");
  const isEdit = status === "modified" || status === "renamed";
  const hasContext =
    commit !== undefined && isEdit && !flags.some((flag) => flag === "binary" || flag === "submodule");
  const context = {
    lines: whole.data,
    opened: gaps,
    isWhole: !rest && !flags.includes("cut") && (patch === "" ? status === "renamed" : GOES_ON.test(patch)),
    open: (gap: number) => onOpen(path, { gaps: { ...gaps, [gap]: (gaps?.[gap] ?? 0) * 3 + FIRST_CONTEXT } }),
  };
  return (
    <>
      {(drawn || (hasContext && context.isWhole)) && (
        <Patch
          id={id}
          path={path}
          text={drawn}
          isSplit={isSplit && isEdit}
          context={hasContext ? context : undefined}
        />
      )}
      {whole.error && <Failure error={whole.error} retry={() => whole.refetch()} />}
      {rest && (
        <p className="caveat">
          <button type="button" onClick={() => onOpen(path, { lines: lines * 4 })}>
            Show more
          </button>{" "}
          {counted(rest.replace(/^\n|\n$/g, "").split("\n").length, "more line")} of this file
        </p>
      )}
    </>
  );
}

export const FileDiff = memo((props: Props) => {
  const { file, opening, isRead, onOpen, onRead } = props;
  const { path, oldPath, status, flags } = file;
  const stake =
    useSubject().landed === undefined ? "It is part of what you approve." : "It is part of what landed.";
  const isOpen = opening?.isOpen ?? !(isRead || isFolded(file));
  const badges = [...flags.filter((flag) => flag !== "mode_change").map(spoken), modeOf(file) ?? []].flat();
  return (
    <article className="card file">
      <header>
        <h3>
          {oldPath !== undefined && (
            <span className="muted">
              <Code>{oldPath}</Code> →{" "}
            </span>
          )}
          <Code>{path}</Code>
        </h3>
        {status !== "modified" && <span className="badge">{spoken(status)}</span>}
        {badges.map((badge) => (
          <span key={badge} className="badge" data-tone="warn">
            {badge}
          </span>
        ))}
        <LineCounts {...file} />
        <label className="tick">
          <input type="checkbox" checked={isRead} onChange={({ target }) => onRead(path, target.checked)} />
          Read
        </label>
      </header>
      {flags.map(
        (flag) =>
          FLAG_MEANINGS[flag] && (
            <p key={flag} className="caveat">
              {FLAG_MEANINGS[flag]} {(flag === "binary" || flag === "cut") && stake}
            </p>
          ),
      )}
      {isOpen && <Body {...props} />}
      {!isOpen && !isRead && (
        <p className="ending muted">
          A lock file, folded. {stake}{" "}
          <button type="button" className="link" onClick={() => onOpen(path, { isOpen: true })}>
            Unfold
          </button>
        </p>
      )}
    </article>
  );
});
