#!/usr/bin/env bash
# Installs the ntfy server that the tests send notifications to. It is DIRECTORY/bin/ntfy.
#   export WAYBILL_NTFY="$(scripts/install-ntfy.sh [DIRECTORY])"
# Needs micromamba. Prints the directory, and does nothing more when it is there already.
set -euo pipefail

version=2.21.0
directory="${1:-${XDG_CACHE_HOME:-$HOME/.cache}/waybill/ntfy-$version}"
if [ ! -x "$directory/bin/ntfy" ]; then
  micromamba create --yes --quiet --prefix "$directory" --override-channels --channel conda-forge "ntfy=$version" >&2
fi
cd "$directory" && pwd
