import { useCallback, useMemo, useSyncExternalStore } from "react";

const listeners = new Set<() => void>();
/** The tab's storage may be full or switched off. Then a draft still lasts until the page is loaded again. */
const drafts = new Map<string, string | null>();

const itemOf = (name: string) => `waybill.draft.${name}`;

function stored(name: string): string | null {
  if (!drafts.has(name)) drafts.set(name, sessionStorage.getItem(itemOf(name)));
  return drafts.get(name) ?? null;
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/** Undefined drops the draft. */
function keepDraft(name: string, value: unknown): void {
  const text = JSON.stringify(value) ?? null;
  drafts.set(name, text);
  for (const listener of listeners) listener();
  try {
    if (text === null) sessionStorage.removeItem(itemOf(name));
    else sessionStorage.setItem(itemOf(name), text);
  } catch {
    // It is in `drafts`.
  }
}

/** What a person has typed or ticked. It stays in this tab, whatever becomes of the page around it. */
export function useDraft<T>(name: string): [T | undefined, (value: T | undefined) => void] {
  const text = useSyncExternalStore(subscribe, () => stored(name));
  return [
    useMemo(() => (text === null ? undefined : JSON.parse(text)), [text]),
    useCallback((value) => keepDraft(name, value), [name]),
  ];
}
