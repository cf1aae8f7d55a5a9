import { useState } from "react";
import type { LfsFile } from "../../../src/api/review.ts";
import { Code, counted } from "../../shared/text.tsx";
import { Panel } from "../parts/states.tsx";

const FIRST_FILES = 50;

export function LfsFiles({ files }: { files: LfsFile[] }) {
  const [shown, setShown] = useState(FIRST_FILES);
  return (
    <Panel title="Files in Git LFS">
      <p className="muted">Their content cannot be shown, and is part of what you approve.</p>
      <ul className="plain">
        {files.slice(0, shown).map(({ path, bytes, sha256, uploaded }) => (
          <li key={`${sha256} ${path}`}>
            <Code>{path}</Code>{" "}
            <span className="muted">
              {counted(bytes, "byte")}
              {!uploaded && ", at the upstream already"}
            </span>
            <br />
            <Code>{`sha256:${sha256}`}</Code>
          </li>
        ))}
      </ul>
      {files.length > shown && (
        <p className="caveat">
          <button type="button" onClick={() => setShown(shown * 4)}>
            Show more
          </button>{" "}
          {counted(files.length - shown, "more file")}
        </p>
      )}
    </Panel>
  );
}
