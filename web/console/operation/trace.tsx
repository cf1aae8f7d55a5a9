import { useState } from "react";
import type { OperationView } from "../../../src/api/views.ts";
import { Code } from "../../shared/text.tsx";
import { to } from "../route.ts";

const VIEWER_ITEM = "waybill.trace-viewer";
const IS_VIEWER = /^https?:\/\/[^/{}]+\/.*\{trace_id\}/;

export function TraceViewerSetting() {
  const [viewer, setViewer] = useState(localStorage.getItem(VIEWER_ITEM) ?? "");
  const isWrong = viewer !== "" && !IS_VIEWER.test(viewer);
  return (
    <>
      <label>
        Your trace viewer's address
        <input
          type="url"
          placeholder="https://jaeger.example.com/trace/{trace_id}"
          aria-invalid={isWrong}
          value={viewer}
          onChange={({ target }) => {
            setViewer(target.value);
            localStorage.setItem(VIEWER_ITEM, target.value);
          }}
        />
      </label>
      <p className="muted" role="status">
        {isWrong
          ? "It must be an http(s) address with {trace_id} after the host."
          : "It is kept in this browser."}
      </p>
    </>
  );
}

export function traceOf({ traceparent, trace_id }: OperationView) {
  const id = traceparent?.split("-")[1] ?? trace_id;
  if (id === undefined) return undefined;
  const viewer = localStorage.getItem(VIEWER_ITEM) ?? "";
  return IS_VIEWER.test(viewer) ? (
    <a href={viewer.replaceAll("{trace_id}", encodeURIComponent(id))} target="_blank" rel="noreferrer">
      <Code>{id}</Code>
    </a>
  ) : (
    <>
      <Code>{id}</Code>
      <br />
      <a href={to("account")}>Link a trace viewer</a>
    </>
  );
}
