#!/usr/bin/env bash
# Installs the pinned Gitea, for test/support/gitea.ts.
#   export WAYBILL_GITEA="$(scripts/install-gitea.sh [DIRECTORY])"
# Needs micromamba. Prints the directory, and does nothing more when Gitea is there already.
set -euo pipefail

version=1.25.5
directory="${1:-${XDG_CACHE_HOME:-$HOME/.cache}/waybill/gitea-$version}"
mkdir -p "$directory"
directory="$(cd "$directory" && pwd)"
installed="$directory/installed-$version"

if [ ! -e "$installed" ]; then
  micromamba create --yes --quiet --prefix "$directory/gitea" --override-channels --channel conda-forge \
    "gitea=$version" >&2
  touch "$installed"
fi
echo "$directory"
