#!/usr/bin/env bash
# Installs the newest git, git-lfs and jujutsu, beside the system's git. They are in DIRECTORY/tools/bin.
#   export WAYBILL_GIT_TOOLS="$(scripts/install-git-tools.sh [DIRECTORY])"
# Needs micromamba. Prints the directory, and does nothing more when they are there already.
set -euo pipefail

packages=(git=2.56.0 git-lfs=3.7.1 jujutsu=0.40.0)
directory="${1:-${XDG_CACHE_HOME:-$HOME/.cache}/waybill/git-tools}"
mkdir -p "$directory"
directory="$(cd "$directory" && pwd)"
installed="$directory/installed"

if [ "$(cat "$installed" 2>/dev/null)" != "${packages[*]}" ]; then
  rm -rf "$directory/tools"
  micromamba create --yes --quiet --prefix "$directory/tools" --override-channels --channel conda-forge \
    "${packages[@]}" >&2
  echo "${packages[*]}" >"$installed"
fi
echo "$directory"
