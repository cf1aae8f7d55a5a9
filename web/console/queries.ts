import { keepPreviousData, QueryCache, QueryClient, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { SECOND } from "../../src/protocol/time.ts";
import { type Call, call, type Input, isSignedOut, request } from "./api.ts";

/** The first part of the key of every query that a new receipt may change. */
const LIVE = "live";
/** However busy the ledger, a page asks again no more often than this. */
const CALM_MS = SECOND / 2;

export const queries: QueryClient = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
  queryCache: new QueryCache({
    onError(error, { queryKey }) {
      if (isSignedOut(error) && queryKey[1] !== "session")
        void queries.invalidateQueries({ queryKey: [LIVE, "session"] });
    },
  }),
});

export const refresh = () => queries.invalidateQueries({ queryKey: [LIVE] });

export function liveQuery<N extends Call>(name: N, input: Input<N>) {
  return { queryKey: [LIVE, name, input], queryFn: () => call(name, input) };
}

/** An answer that is kept up to date. While a new input loads, the last answer stays on the page. */
export function useLive<N extends Call>(name: N, input: Input<N>, enabled = true) {
  return useQuery({ ...liveQuery(name, input), enabled, placeholderData: keepPreviousData });
}

export function useLiveText(path: string) {
  return useQuery({ queryKey: [LIVE, path], queryFn: async () => (await request(path)).text() });
}

const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

async function follow(signal: AbortSignal, onConnection: (isLive: boolean) => void): Promise<void> {
  while (!signal.aborted) {
    try {
      // EventSource cannot send the session's header. Any line but a comment means news, or a gap to make up.
      const reader = (await request("/v1/events", { signal })).body
        ?.pipeThrough(new TextDecoderStream())
        .getReader();
      onConnection(true);
      for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
        if (/\w/.test(chunk.value)) await Promise.all([refresh(), pause(CALM_MS)]);
      }
    } catch (error) {
      if (!signal.aborted) onConnection(false);
      if (isSignedOut(error)) await refresh();
    }
    await pause(SECOND);
  }
}

/** Follows the ledger while the tab is in view, since a browser allows one host few connections. */
export function useLedgerEvents(): boolean {
  const [isLive, setLive] = useState(true);
  useEffect(() => {
    let following: AbortController | undefined;
    function restart() {
      following?.abort();
      following = new AbortController();
      if (!document.hidden) void follow(following.signal, setLive);
    }
    restart();
    document.addEventListener("visibilitychange", restart);
    return () => {
      document.removeEventListener("visibilitychange", restart);
      following?.abort();
    };
  }, []);
  return isLive;
}
