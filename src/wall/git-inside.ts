// Git inside the wall is set up by variables and a private global config. The checkout's config is never edited.
import { join } from "node:path";
import { asGitVariables } from "../api/submodules.ts";
import { type Setting, settingOf } from "./git-settings.ts";
import { LFS_HOOK, SUBMODULE_UPDATE } from "./git-submodules.ts";
import type { PrivateHome } from "./home.ts";
import type { WallOptions } from "./options.ts";
import { shellWord, textIfAny } from "./paths.ts";

/** Who the person is, and what decides whether a tree is clean. */
const COMES_ALONG =
  /^((user|author|committer)\.(name|email)|core\.(autocrlf|eol|safecrlf|filemode|symlinks|quotepath)|filter\.lfs\.\w+|status\.showuntrackedfiles|pull\.(rebase|ff)|init\.defaultbranch|merge\.conflictstyle)$/;

export const originUrlsIn = (settings: readonly Setting[]) =>
  settings.filter(({ key }) => /^remote\.origin\.(push)?url$/.test(key)).map(({ value }) => value);

export const signsCommits = (settings: readonly Setting[]) =>
  /^(true|yes|on|1)$/i.test(settingOf(settings, "commit.gpgsign") ?? "");

function configLines({ key, value }: Pick<Setting, "key" | "value">): string {
  const [section, ...rest] = key.split(".");
  const name = rest.pop();
  const quoted = value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
  return `[${section}${rest.length > 0 ? ` "${rest.join(".")}"` : ""}]\n\t${name} = "${quoted}"\n`;
}

export function giveGlobalConfig(home: PrivateHome, settings: readonly Setting[]): void {
  const personal = settings.filter(({ scope, key }) => scope === "global" && COMES_ALONG.test(key));
  home.files[join(home.path, ".gitconfig")] = personal.map(configLines).join("");
  for (const [key, name] of [
    ["core.excludesfile", "ignore"],
    ["core.attributesfile", "attributes"],
  ] as const) {
    const usual = home.placeOf(`.config/git/${name}`);
    const global = settings.filter(({ scope }) => scope === "global");
    home.files[usual] = textIfAny(settingOf(global, key)?.replace(/^~(?=\/)/, home.path) ?? usual) ?? "";
  }
}

export function gitVariables(
  { gitUrl, token, originUrls }: WallOptions["broker"],
  redirects: readonly string[][],
): Record<string, string> {
  const settings = [
    ...originUrls.flatMap((url) => [
      [`url.${gitUrl}.insteadOf`, url],
      [`url.${gitUrl}.pushInsteadOf`, url],
    ]),
    [`http.${gitUrl}.extraHeader`, ""],
    [`http.${gitUrl}.extraHeader`, `Authorization: Bearer ${token}`],
    // How Waybill's hook knows that a push goes to the broker.
    [`http.${gitUrl}.waybill`, "true"],
    ["http.proxyAuthMethod", "basic"],
    ["credential.helper", ""],
    ...["commit", "tag", "push"].map((section) => [`${section}.gpgSign`, "false"]),
    // With these, nothing that is usual needs to write the config.
    ["push.default", "current"],
    ["push.autoSetupRemote", "false"],
    ["branch.autoSetupMerge", "false"],
    ["gc.worktreePruneExpire", "never"],
  ];
  return { ...asGitVariables([...settings, ...redirects]), GIT_TERMINAL_PROMPT: "0" };
}

/** The `git` on the PATH inside. Git has no setting that sends the upstream of `push -u` to another file. */
export const gitWrapper = (git: string) => `#!/bin/bash
# The checkout's config is read-only here, so the upstream of "git push -u" is kept in ~/.gitconfig.
git=${shellWord(git)} words=("$@") options=()
while [[ $1 == -* ]]; do
  case $1 in -C | -c | --git-dir | --work-tree) options+=("$1"); shift ;; esac
  options+=("$1"); shift
done
ask() { "$git" "\${options[@]}" "$@" 2>/dev/null; }
isReadOnly() { [[ ! -w $(ask rev-parse --path-format=absolute --git-path config) ]]; }
# A bare pull names its branch, since git would find no upstream, or merge both the checkout's and the one kept here.
if [[ $1 == pull && ! " \${*:2}" =~ \\ ([^-]|--all) ]] && isReadOnly && branch=$(ask symbolic-ref --short HEAD); then
  if theirs=$(ask config --global "branch.$branch.merge"); then
    words+=("$(ask config --global "branch.$branch.remote")" "\${theirs#refs/heads/}")
  elif [[ ! $(ask config "branch.$branch.merge") ]]; then
    words+=(origin "$branch")
  fi
fi
${SUBMODULE_UPDATE}[[ $1 == push ]] || exec "$git" "\${words[@]}"
${LFS_HOOK}rest=() operands=() tracks=
for word in "\${@:2}"; do
  if [[ $word == -u || $word == --set-upstream ]]; then tracks=1
  elif [[ $word =~ ^-[fqvn]*u[fqvn]*$ ]]; then tracks=1; rest+=("\${word/u/}")
  else rest+=("$word"); [[ $word == -* ]] || operands+=("$word")
  fi
done
[[ $tracks ]] && isReadOnly || exec "$git" "\${words[@]}"
"$git" "\${options[@]}" push "\${rest[@]}"
code=$?
refspec=\${operands[1]:-HEAD}; refspec=\${refspec#+}
if branch=$(ask rev-parse --verify --abbrev-ref "\${refspec%:*}"); then
  [[ $refspec == *:* ]] && theirs=\${refspec#*:} || theirs=$branch
  ask config --global "branch.$branch.remote" "\${operands[0]:-origin}"
  ask config --global "branch.$branch.merge" "refs/heads/\${theirs#refs/heads/}"
fi
exit $code
`;
