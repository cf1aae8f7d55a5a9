#!/usr/bin/env bash
# Installs the pinned Caddy, for test/support/caddy.ts.
#   export WAYBILL_CADDY="$(scripts/install-caddy.sh [DIRECTORY])"
# Needs micromamba. Prints the directory, and does nothing more when Caddy is there already.
set -euo pipefail

version=2.11.2
directory="${1:-${XDG_CACHE_HOME:-$HOME/.cache}/waybill/caddy-$version}"
mkdir -p "$directory"
directory="$(cd "$directory" && pwd)"
installed="$directory/installed-$version"

if [ ! -e "$installed" ]; then
  micromamba create --yes --quiet --prefix "$directory/caddy" --override-channels --channel conda-forge \
    "caddy=$version" >&2
  touch "$installed"
fi
echo "$directory"
