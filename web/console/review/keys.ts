import { useEffect, useEffectEvent } from "react";

export const KEYS = {
  j: "next file",
  k: "previous file",
  v: "mark the file as read",
  a: "approve",
  s: "send back",
  n: "next review",
};

const TYPED_IN = "textarea, select, input:not([type=radio], [type=checkbox])";

/** A key does nothing while its action is absent, or while somebody types. */
export function useKeys(actions: Partial<Record<keyof typeof KEYS, (() => void) | false | undefined>>): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const { key, ctrlKey, metaKey, altKey, repeat, target } = event;
    const action = Object.hasOwn(actions, key) && actions[key as keyof typeof KEYS];
    if (!action || ctrlKey || metaKey || altKey || (repeat && !"jk".includes(key))) return;
    if (target instanceof Element && target.matches(TYPED_IN)) return;
    event.preventDefault();
    action();
  });
  useEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}
