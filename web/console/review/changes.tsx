import { useVirtualizer, useWindowVirtualizer } from "@tanstack/react-virtual";
import { useCallback, useLayoutEffect, useMemo, useRef, useState } from "react";
import type { ChangedFileView } from "../../../src/api/review.ts";
import { counted, spoken, Text, visible } from "../../shared/text.tsx";
import { Empty } from "../parts/states.tsx";
import { FIRST_LINES, FileDiff, LineCounts } from "./file.tsx";

/** Up to this many files are all drawn, so that the browser's own search finds everything. */
const FEW_FILES = 25;
const PIXELS = { line: 20, fileFrame: 84, gap: 12, indexRow: 28, topBar: 64 };

const overscanFor = (files: unknown[]) => (files.length <= FEW_FILES ? FEW_FILES : 1);

function Index({ files, goTo }: { files: ChangedFileView[]; goTo(index: number): void }) {
  const scroller = useRef<HTMLElement>(null);
  const rows = useVirtualizer({
    count: files.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => PIXELS.indexRow,
    overscan: overscanFor(files),
  });
  return (
    <nav ref={scroller} className="card index" aria-label="Changed files">
      <div className="virtual" style={{ height: rows.getTotalSize() }}>
        {rows.getVirtualItems().map(({ index, start }) => {
          const file = files[index];
          return (
            file && (
              <button
                key={index}
                type="button"
                title={visible(file.path)}
                data-flagged={file.flags.length > 0}
                style={{ top: start }}
                onClick={() => goTo(index)}
              >
                <span>
                  <bdi>
                    <Text>{file.path}</Text>
                  </bdi>
                </span>
                <LineCounts {...file} />
              </button>
            )
          );
        })}
      </div>
    </nav>
  );
}

/** Draws only the files near the screen, so the page is as quick with thousands as with a few. */
function FileList({ files }: { files: ChangedFileView[] }) {
  const list = useRef<HTMLDivElement>(null);
  const [scrollMargin, setScrollMargin] = useState(0);
  useLayoutEffect(() => {
    const locate = () => setScrollMargin((list.current?.getBoundingClientRect().top ?? 0) + scrollY);
    const page = new ResizeObserver(locate);
    page.observe(document.body);
    locate();
    return () => page.disconnect();
  }, []);
  const rows = useWindowVirtualizer({
    count: files.length,
    getItemKey: useCallback((index: number) => files[index]?.path ?? index, [files]),
    estimateSize(index) {
      const { additions = 0, deletions = 0 } = files[index] ?? {};
      return PIXELS.fileFrame + PIXELS.line * Math.min(additions + deletions, FIRST_LINES);
    },
    gap: PIXELS.gap,
    overscan: overscanFor(files),
    scrollMargin,
    scrollPaddingStart: PIXELS.topBar,
  });
  return (
    <div className="changes">
      <Index files={files} goTo={(index) => rows.scrollToIndex(index, { align: "start" })} />
      <div ref={list} className="virtual" style={{ height: rows.getTotalSize() }}>
        {rows.getVirtualItems().map(({ key, index, start }) => (
          <div key={key} ref={rows.measureElement} data-index={index} style={{ top: start - scrollMargin }}>
            {files[index] && <FileDiff file={files[index]} />}
          </div>
        ))}
      </div>
    </div>
  );
}

export function Changes({ files }: { files: ChangedFileView[] }) {
  const [text, setText] = useState("");
  const [flag, setFlag] = useState<string>();
  const shown = useMemo(
    () =>
      files.filter(
        ({ path, flags }) =>
          path.toLowerCase().includes(text.toLowerCase()) && (!flag || flags.includes(flag)),
      ),
    [files, text, flag],
  );
  const allFlags = files.flatMap(({ flags }) => flags);
  if (files.length === 0) return <Empty title="It changes no file" />;
  return (
    <section className="flow" aria-label="Diff">
      <div className="heading">
        <h2 aria-live="polite">
          {shown.length < files.length && `${shown.length.toLocaleString("en")} of `}
          {counted(files.length, "changed file")}
        </h2>
        {[...new Set(allFlags)].map((each) => (
          <button
            key={each}
            type="button"
            className="badge"
            data-tone="warn"
            aria-pressed={each === flag}
            onClick={() => setFlag(each === flag ? undefined : each)}
          >
            {spoken(each)}: {allFlags.filter((other) => other === each).length}
          </button>
        ))}
        <div className="tools">
          <input
            type="search"
            aria-label="Filter by path"
            placeholder="Filter by path"
            value={text}
            onChange={({ target }) => setText(target.value)}
          />
        </div>
      </div>
      {shown.length > 0 && <FileList files={shown} />}
    </section>
  );
}
