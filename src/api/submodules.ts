import * as z from "zod/mini";
import { isText } from "../protocol/values.ts";

export const submoduleSchema = z.object({
  name: z.string(),
  /** Its address as `.gitmodules` has it, which may be relative. */
  written: z.string(),
  url: z.string(),
  /** The remote of the broker's through which it is fetched, if there is one. */
  remote: z.optional(z.string()),
});
export type Submodule = z.infer<typeof submoduleSchema>;

/** Under its superproject's address, so that the header which git has for the one goes to the other. */
export const submoduleUrl = (gitUrl: string, remote: string) =>
  `${gitUrl}/modules/${encodeURIComponent(remote)}.git`;

/** Git's settings for an agent that has them as variables, since its repository's config is read-only or not there yet. */
export function submoduleSettings(gitUrl: string, submodules: readonly Submodule[]): string[][] {
  return submodules.flatMap(({ name, url, remote }) => [
    // With these, `git submodule init` has nothing to write.
    [`submodule.${name}.url`, url],
    [`submodule.${name}.active`, "true"],
    ...(remote === undefined ? [] : [[`url.${submoduleUrl(gitUrl, remote)}.insteadOf`, url]]),
  ]);
}

/** Git reads these from the environment, so that a token among them is in no file and no command line. */
export function asGitVariables(settings: readonly string[][]): Record<string, string> {
  const numbered = settings.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  return { GIT_CONFIG_COUNT: `${settings.length}`, ...Object.fromEntries(numbered) };
}

/** The remotes that a planned push or a grant lets its agent fetch as submodules. */
export function submodulesIn(signed: object | null | undefined): string[] {
  const names = signed && "submodules" in signed ? signed.submodules : undefined;
  return Array.isArray(names) ? names.filter(isText) : [];
}

/** A signer is told of each other repository that their signature opens. */
export const describeSubmodules = (remotes: readonly string[] = []): string[] =>
  remotes.length === 0
    ? []
    : [`It may also fetch the submodule${remotes.length > 1 ? "s" : ""} ${remotes.join(", ")}.`];
