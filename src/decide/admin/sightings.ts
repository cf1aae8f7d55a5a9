import { rule } from "../core/draft.ts";

/** A request is no decision, so this leaves no receipt. */
export const recordSighting = rule(
  (draft, { name, registryVersion }: { name: string; registryVersion: number }) => {
    draft.put("seen", name, { at: draft.now, registryVersion });
  },
);
