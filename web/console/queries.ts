import { keepPreviousData, QueryCache, QueryClient, useQuery } from "@tanstack/react-query";
import { type Call, call, type Input, isSignedOut, request } from "./api.ts";

/** The first part of the key of every query that a new receipt may change. */
const LIVE = "live";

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

/** Who is signed in, and what is on hold. The app has loaded this before any page is drawn. */
export const useSession = () => useQuery({ ...liveQuery("session", {}), refetchOnMount: false }).data;

export function useLiveText(path: string) {
  return useQuery({ queryKey: [LIVE, path], queryFn: async () => (await request(path)).text() });
}
