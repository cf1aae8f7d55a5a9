import { useSyncExternalStore } from "react";
import { searchOf } from "./api.ts";

export type Params = Record<string, string | undefined>;

/** A page's address. It is all after the #, so the broker serves one file and no log sees a key. */
export function to(page: string, params: Params = {}): string {
  const search = String(searchOf(params));
  return `#/${page}${search && `?${search}`}`;
}

function subscribe(onChange: () => void) {
  addEventListener("hashchange", onChange);
  return () => removeEventListener("hashchange", onChange);
}

export function useRoute(): { page: string; params: Params } {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  const [, page = "", search] = /^#\/([^?]*)\??(.*)$/s.exec(hash) ?? [];
  return { page, params: Object.fromEntries(new URLSearchParams(search)) };
}
