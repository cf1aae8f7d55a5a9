import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useEffect, useState } from "react";
import type { Brief, OperationView, StoredFile } from "../../../src/api/views.ts";
import type { OperationState } from "../../../src/api/vocabulary.ts";
import { describeSummary } from "../../../src/api/wording.ts";
import { formatDuration, SECOND } from "../../../src/protocol/time.ts";
import { Code, counted, sentence, spoken, Text } from "../../shared/text.tsx";
import { STATE_TONES } from "../../shared/tones.ts";
import { call, save } from "../api.ts";
import { Failure } from "./states.tsx";

export function StateBadge({ state }: { state: OperationState }) {
  return (
    <span className="badge" data-tone={STATE_TONES[state]}>
      {spoken(state)}
    </span>
  );
}

export const causeOf = (operation: OperationView) => sentence(describeSummary(operation));

export const awaitsReview = ({ reviewers }: OperationView) => reviewers !== undefined;

const MOMENT: Intl.DateTimeFormatOptions = {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
  timeZoneName: "short",
};
const THIS_YEAR = new Intl.DateTimeFormat(undefined, MOMENT);
const OTHER_YEAR = new Intl.DateTimeFormat(undefined, { ...MOMENT, year: "numeric" });

/** In the reader's zone, which it names, and with the year unless that is the present one. */
export function Moment({ time }: { time: string }) {
  const date = new Date(time);
  return (
    <time dateTime={time} title={time}>
      {(date.getFullYear() === new Date().getFullYear() ? THIS_YEAR : OTHER_YEAR).format(date)}
    </time>
  );
}

export function Age({ since }: { since: string }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), SECOND);
    return () => clearInterval(timer);
  }, []);
  return (
    <time dateTime={since} title={`Since ${OTHER_YEAR.format(new Date(since))}`}>
      {formatDuration(now - Date.parse(since))}
    </time>
  );
}

export function Parties({
  from,
  to,
  ticketless,
  sponsor,
}: Pick<OperationView, "from" | "to" | "ticketless" | "sponsor">) {
  if (ticketless && sponsor) return <Text>{`${to}, under a grant of ${sponsor}`}</Text>;
  return (
    <>
      <Text>{from}</Text> → <Text>{to}</Text>
    </>
  );
}

/** Names and values. A row with no value is left out. */
export function Facts({ rows }: { rows: [name: string, value: ReactNode][] }) {
  return (
    <dl className="facts">
      {rows.map(
        ([name, value]) =>
          Boolean(value) && (
            <div key={name}>
              <dt>
                <Text>{name}</Text>
              </dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Chips({ items }: { items: readonly string[] }) {
  return (
    <ul className="plain chips">
      {items.map((item) => (
        <li key={item}>
          <Code>{item}</Code>
        </li>
      ))}
    </ul>
  );
}

export function Files({ id, files }: { id: string; files: readonly StoredFile[] }) {
  const download = useMutation({
    async mutationFn({ path, sha256 }: StoredFile) {
      const { base64 } = await call("file", { key: id, sha256 });
      save(
        path,
        Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)),
      );
    },
  });
  return (
    <ul className="plain">
      {files.map((file) => (
        <li key={file.path}>
          <button type="button" className="link" onClick={() => download.mutate(file)}>
            <Text>{file.path}</Text>
          </button>{" "}
          <span className="muted">{counted(file.bytes, "byte")}</span>
          {download.error && download.variables === file && <Failure error={download.error} />}
        </li>
      ))}
    </ul>
  );
}

export function scopeOf({
  key,
  owned_paths,
  forbidden_paths,
  expires_at,
  files,
}: Brief): [string, ReactNode][] {
  const forbidden = (
    <details>
      <summary>{counted(forbidden_paths.length, "pattern")}</summary>
      <Chips items={forbidden_paths} />
    </details>
  );
  return [
    ["May change", owned_paths.length > 0 && <Chips key="paths" items={owned_paths} />],
    ["May not change", forbidden_paths.length > 0 && forbidden],
    ["Attached", files.length > 0 && <Files key="files" id={key} files={files} />],
    ["Expires", <Moment key="time" time={expires_at} />],
  ];
}
