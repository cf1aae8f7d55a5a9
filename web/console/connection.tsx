// Follows the ledger's events, and says so when the broker stops answering.
import { useEffect, useState } from "react";
import { CONSOLE_HEARTBEAT_MS } from "../../src/api/console.ts";
import { formatTime, SECOND } from "../../src/protocol/time.ts";
import { isSignedOut, request } from "./api.ts";
import { Moment } from "./parts/facts.tsx";
import { Notice } from "./parts/states.tsx";
import { refresh } from "./queries.ts";

/** However busy the ledger, a page asks again no more often than this. */
const CALM_MS = SECOND / 2;
/** A broker that hangs keeps its connections open, so only its silence shows it. This is under two heartbeats. */
const LONGEST_SILENCE_MS = 1.8 * CONSOLE_HEARTBEAT_MS;

/** Present while what the page shows may be out of date. */
export interface Outage {
  cause: "silent" | "unreachable";
  lastHeard: number;
}

const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

/** Gives the function to call on news. It runs one refresh at a time, beside the stream, so a slow one hides no heartbeat. */
function refresher(signal: AbortSignal, onFresh: () => void): () => void {
  let [isDue, isRunning] = [false, false];
  return async () => {
    isDue = true;
    if (isRunning) return;
    for (isRunning = true; isDue; ) {
      isDue = false;
      await Promise.all([refresh().then(() => signal.aborted || onFresh()), pause(CALM_MS)]);
    }
    isRunning = false;
  };
}

async function follow(leaving: AbortSignal, report: (outage: Outage | undefined) => void): Promise<void> {
  let lastHeard = Date.now();
  let connection = new AbortController();
  let watchdog: ReturnType<typeof setTimeout> | undefined;
  function fail(cause: Outage["cause"]) {
    if (!connection.signal.aborted) report({ cause, lastHeard });
    connection.abort();
    clearTimeout(watchdog);
    watchdog = undefined;
  }
  function expectWord() {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => fail("silent"), LONGEST_SILENCE_MS);
  }
  leaving.addEventListener("abort", () => {
    clearTimeout(watchdog);
    connection.abort();
  });
  while (!leaving.aborted) {
    connection = new AbortController();
    const { signal } = connection;
    const onNews = refresher(signal, () => report(undefined));
    // The broker ends each stream after a while, and the silence is counted across that.
    if (watchdog === undefined) expectWord();
    try {
      // EventSource cannot send the session's header. Any line but a comment means news, or a gap to make up.
      const reader = (await request("/v1/events", { signal })).body
        ?.pipeThrough(new TextDecoderStream())
        .getReader();
      for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
        lastHeard = Date.now();
        expectWord();
        if (/\w/.test(chunk.value)) onNews();
      }
    } catch (error) {
      fail("unreachable");
      if (isSignedOut(error)) await refresh();
    }
    await pause(SECOND);
  }
}

/** Follows the ledger while the tab is in view, since a browser allows one host few connections. */
export function useLedgerEvents(): Outage | undefined {
  const [outage, setOutage] = useState<Outage>();
  useEffect(() => {
    let following: AbortController | undefined;
    // An outage goes back to the last word that was heard, though the tab may have been hidden since.
    const report = (next: Outage | undefined) =>
      setOutage((last) => next && { ...next, lastHeard: last?.lastHeard ?? next.lastHeard });
    function restart() {
      following?.abort();
      following = new AbortController();
      if (!document.hidden) void follow(following.signal, report);
    }
    restart();
    document.addEventListener("visibilitychange", restart);
    return () => {
      document.removeEventListener("visibilitychange", restart);
      following?.abort();
    };
  }, []);
  return outage;
}

export function ConnectionLight({ outage }: { outage: Outage | undefined }) {
  const trouble = outage?.cause === "silent" ? "Not answering" : "Reconnecting";
  return (
    <span className="connection" role="status" data-tone={outage ? "bad" : "good"}>
      <span>{outage ? trouble : "Live"}</span>
    </span>
  );
}

export function OutageNotice({ outage: { cause, lastHeard } }: { outage: Outage }) {
  const title = cause === "silent" ? "The broker has stopped answering" : "The broker cannot be reached";
  return (
    <Notice tone="bad" title={title}>
      <p>
        Nothing has been heard from it since <Moment time={formatTime(lastHeard)} />, so the counts and all
        else on this page may be out of date. The console keeps trying, and catches up by itself.
      </p>
    </Notice>
  );
}
