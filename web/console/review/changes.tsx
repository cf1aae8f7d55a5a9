import { useVirtualizer, useWindowVirtualizer } from "@tanstack/react-virtual";
import {
  type ReactNode,
  useCallback,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
  useSyncExternalStore,
} from "react";
import type { ChangedFileView } from "../../../src/api/review.ts";
import { counted, spoken, Text, visible } from "../../shared/text.tsx";
import { useDraft } from "../drafts.ts";
import { Empty } from "../parts/states.tsx";
import { FIRST_LINES, FileDiff, LineCounts } from "./file.tsx";
import { useKeys } from "./keys.ts";
import { type Opening, useSubject } from "./view.ts";

/** Up to this many files are all drawn, so that the browser's own search finds everything. */
const FEW_FILES = 25;
const PIXELS = { line: 20, fileFrame: 84, gap: 12, indexRow: 28, topBar: 64 };

/** From this many, there is a filter. */
const SOME_FILES = 6;
const WIDE = matchMedia("(width >= 90rem)");

function onResize(listener: () => void) {
  WIDE.addEventListener("change", listener);
  return () => WIDE.removeEventListener("change", listener);
}

const overscanFor = (files: unknown[]) => (files.length <= FEW_FILES ? FEW_FILES : 1);

interface ListProps {
  files: ChangedFileView[];
  read: ReadonlySet<string>;
}

function Index({ files, read, goTo }: ListProps & { goTo(index: number): void }) {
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
                data-read={read.has(file.path)}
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
function FileList({
  files,
  read,
  draw,
  markRead,
}: ListProps & { draw(file: ChangedFileView): ReactNode; markRead(path: string): void }) {
  const [cursor, setCursor] = useState<number>();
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
  function goTo(wanted: number) {
    const index = Math.max(0, Math.min(wanted, files.length - 1));
    setCursor(index);
    rows.scrollToIndex(index, { align: "start" });
  }
  /** The file that the keys last went to, unless the reader has scrolled it away. */
  function current(): number {
    const inView = rows
      .getVirtualItems()
      .filter(({ start, end }) => end > scrollY + PIXELS.topBar && start < scrollY + innerHeight);
    return (inView.find(({ index }) => index === cursor) ?? inView[0])?.index ?? 0;
  }
  useKeys({
    j: () => goTo(cursor === undefined && scrollY < scrollMargin ? 0 : current() + 1),
    k: () => goTo(current() - 1),
    v() {
      const index = current();
      if (files[index]) markRead(files[index].path);
      goTo(index + 1);
    },
  });
  return (
    <div className="changes">
      <Index files={files} read={read} goTo={goTo} />
      <div ref={list} className="virtual" style={{ height: rows.getTotalSize() }}>
        {rows.getVirtualItems().map(({ key, index, start }) => (
          <div
            key={key}
            ref={rows.measureElement}
            data-index={index}
            data-current={index === cursor}
            style={{ top: start - scrollMargin }}
          >
            {files[index] && draw(files[index])}
          </div>
        ))}
      </div>
    </div>
  );
}

interface Props {
  files: ChangedFileView[];
  /** Names exactly this diff, so that no mark of having read a file outlives what was read. */
  name: string;
  commit?: string | undefined;
  ifEmpty?: string;
}

export function Changes({ files, name, commit, ifEmpty = "It changes no file" }: Props) {
  const [marks, setMarks] = useDraft<string[]>(`read ${useSubject().id} ${name}`);
  const read = useMemo(() => new Set(marks), [marks]);
  const [openings, setOpenings] = useState<ReadonlyMap<string, Opening>>(new Map());
  const onOpen = useCallback(
    (path: string, more: Opening) =>
      setOpenings((all) => new Map(all).set(path, { ...all.get(path), ...more })),
    [],
  );
  const onRead = useCallback(
    (path: string, isRead: boolean) => {
      setMarks([...(marks ?? []).filter((each) => each !== path), ...(isRead ? [path] : [])]);
      onOpen(path, { isOpen: isRead ? undefined : true });
    },
    [marks, setMarks, onOpen],
  );
  const [wantsSplit = true, setSplit] = useDraft<boolean>("side by side");
  const isWide = useSyncExternalStore(onResize, () => WIDE.matches);
  const [text, setText] = useState("");
  const [flag, setFlag] = useState<string>();
  const shown = useMemo(
    () =>
      files.filter(
        ({ path, oldPath = "", flags }) =>
          `${oldPath}\n${path}`.toLowerCase().includes(text.toLowerCase()) && (!flag || flags.includes(flag)),
      ),
    [files, text, flag],
  );
  const allFlags = files.flatMap(({ flags }) => flags);
  if (files.length === 0) return <Empty title={ifEmpty} />;
  return (
    <section className="flow" aria-label="Diff">
      <div className="heading">
        <h2 aria-live="polite">
          {shown.length < files.length && `${shown.length.toLocaleString("en")} of `}
          {counted(files.length, "changed file")}
          {read.size > 0 && `, ${read.size} read`}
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
          {isWide && (
            <label className="tick">
              <input
                type="checkbox"
                checked={wantsSplit}
                onChange={({ target }) => setSplit(target.checked)}
              />
              Side by side
            </label>
          )}
          {files.length >= SOME_FILES && (
            <input
              type="search"
              aria-label="Filter by path"
              placeholder="Filter by path"
              value={text}
              onChange={({ target }) => setText(target.value)}
            />
          )}
        </div>
      </div>
      {shown.length > 0 && (
        <FileList
          files={shown}
          read={read}
          markRead={(path) => onRead(path, true)}
          draw={(file) => (
            <FileDiff
              {...{ file, commit, onOpen, onRead }}
              opening={openings.get(file.path)}
              isRead={read.has(file.path)}
              isSplit={isWide && wantsSplit}
            />
          )}
        />
      )}
    </section>
  );
}
