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

/** What a signer says of Git LFS uploads and of submodules. Only `false` leaves one out. */
export interface Inclusions {
  lfs?: boolean | undefined;
  submodules?: boolean | undefined;
}

/** `remotes` are those that the base names as submodules when it is signed. */
export const lfsAndSubmodules = ({ lfs, submodules }: Inclusions, remotes: string[] = []): PushPowers => ({
  lfs: lfs === false ? undefined : true,
  submodules: submodules === false || remotes.length === 0 ? undefined : remotes,
});

/** Takes out of inherited powers those that the signer has left out. */
export const leftOut = ({ lfs, submodules }: Inclusions): PushPowers => ({
  ...(lfs === false && { lfs: undefined }),
  ...(submodules === false && { submodules: undefined }),
});
