// Git LFS and submodules inside the wall, where git can write no config that was there before.
import { join } from "node:path";
import { submoduleSettings, submoduleUrl } from "../api/submodules.ts";
import { type Setting, settingOf, settingsIn } from "./git-settings.ts";
import { contentOf, textOf } from "./obeyed.ts";
import type { WallOptions } from "./options.ts";

const LFS_SERVER = /^(lfs\.(push)?url|remote\.origin\.lfs(push)?url)$/;
const MOST_SERVERS = 8;

function lfsConfigIn(git: string, top: string): Setting[] {
  try {
    return settingsIn(git, textOf(contentOf(join(top, ".lfsconfig"))));
  } catch {
    // Git LFS will say what is wrong with it.
    return [];
  }
}

/** Leads to the broker every address that the checkout has for its LFS server, or for a submodule that may be fetched. */
export function redirectsFor(
  { gitUrl, originUrls, submodules = [] }: WallOptions["broker"],
  { git, top, settings }: { git: string; top: string; settings: readonly Setting[] },
): string[][] {
  // An agent can write `.lfsconfig`, and must not spoil a later run's origin or environment by it.
  const servers = [...settings, ...lfsConfigIn(git, top)]
    .filter(({ key, value }) => LFS_SERVER.test(key) && /^https?:\/\/\S{1,1000}$/.test(value))
    .filter(({ value }) => ![gitUrl, ...originUrls].some((url) => url.startsWith(value)))
    .slice(0, MOST_SERVERS);
  const spellings = submodules.flatMap(({ name, remote }) => {
    const url = settingOf(settings, `submodule.${name}.url`);
    return remote !== undefined && url ? [[`url.${submoduleUrl(gitUrl, remote)}.insteadOf`, url]] : [];
  });
  return [
    ...servers.flatMap(({ value }) =>
      ["insteadOf", "pushInsteadOf"].map((name) => [`url.${gitUrl}/info/lfs.${name}`, value]),
    ),
    ["lfs.locksVerify", "false"],
    ...submoduleSettings(gitUrl, submodules),
    ...spellings,
  ];
}

/**
 * A part of the `git` on the PATH inside. Git rewrites a submodule's config at each update, and gives up if it cannot.
 * So a submodule whose config is read-only is moved to its commit here, and git is told to pass over it.
 */
export const SUBMODULE_UPDATE = `update_submodules() {
  local top entry name path commit skipped=()
  top=$("$git" "\${options[@]}" rev-parse --show-toplevel) || exit
  while IFS= read -r -d '' entry; do
    name=\${entry%%.path$'\\n'*} path=$top/\${entry#*$'\\n'}
    [[ -e $path/.git && ! -w $("$git" -C "$path" rev-parse --path-format=absolute --git-path config) ]] || continue
    [[ $("$git" -C "$top" config "$name.update") != none ]] || continue
    commit=$("$git" -C "$top" rev-parse --quiet --verify ":\${entry#*$'\\n'}") || continue
    skipped+=(-c "$name.update=none")
    if [[ $("$git" -C "$path" rev-parse HEAD) != "$commit" ]]; then
      has() { "$git" -C "$path" cat-file -e "$commit" 2>/dev/null; }
      has || "$git" -C "$path" fetch --quiet; has || "$git" -C "$path" fetch --quiet origin "$commit" || exit
      "$git" -C "$path" checkout --quiet --detach "$commit" || exit
      echo "Submodule path '\${entry#*$'\\n'}': checked out '$commit'"
    fi
    [[ $* != *--recursive* ]] || "$0" -C "$path" "$@" || exit
  done < <("$git" -C "$top" config --file .gitmodules --null --get-regexp '^submodule\\..*\\.path$')
  exec "$git" "\${skipped[@]}" "\${words[@]}"
}
plain='^submodule update( (--init|--recursive|--checkout|--quiet|-q))*$'
[[ ! $* =~ $plain ]] || update_submodules "$@"
`;

/** A part of the same, for a push. Git LFS uploads from a hook, which it cannot install where hooks are read-only. */
export const LFS_HOOK = `if [[ -d $(ask rev-parse --path-format=absolute --git-common-dir)/lfs/objects ]] && type -P git-lfs >/dev/null &&
  [[ ! -x $(ask rev-parse --path-format=absolute --git-path hooks/pre-push) ]]; then
  hooks=$(mktemp -d) && printf '#!/bin/sh\\nexec git lfs pre-push "$@"\\n' >"$hooks/pre-push" && chmod +x "$hooks/pre-push"
  options+=(-c "core.hooksPath=$hooks") words=("\${options[@]}" "$@")
fi
`;
