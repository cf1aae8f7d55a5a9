import type { GrantTerms } from "./effects.ts";

/** What a push may do beyond adding commits. Each is signed, in a grant or in a planned push's params. Absent means no. */
export type PushPowers = Pick<GrantTerms, "rewrite" | "delete" | "lfs" | "submodules">;

export const pushPowersOf = (signed: PushPowers): PushPowers => ({
  rewrite: signed.rewrite,
  delete: signed.delete,
  lfs: signed.lfs,
  submodules: signed.submodules,
});

/** A forced push to the agent's own branch, and its deletion. */
export const MAY_REPLACE = { rewrite: true, delete: true } as const;
