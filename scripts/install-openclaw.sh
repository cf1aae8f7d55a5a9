#!/usr/bin/env bash
# Installs the pinned OpenClaw, and the Node that it needs, for test/integrations/openclaw.test.ts.
#   export WAYBILL_OPENCLAW="$(scripts/install-openclaw.sh [DIRECTORY])"
# Needs micromamba. Prints the directory, and does nothing more when both are there already.
set -euo pipefail

node_version=24.16.0
openclaw_version=2026.9.6
directory="${1:-${XDG_CACHE_HOME:-$HOME/.cache}/waybill/openclaw-$openclaw_version}"
mkdir -p "$directory"
directory="$(cd "$directory" && pwd)"
installed="$directory/installed-$node_version-$openclaw_version"

if [ ! -e "$installed" ]; then
  micromamba create --yes --quiet --prefix "$directory/node" --override-channels --channel conda-forge \
    "nodejs=$node_version" >&2
  # No install scripts: they fetch binaries that loading a plugin does not need.
  PATH="$directory/node/bin:$PATH" npm install --prefix "$directory" --ignore-scripts --no-audit --no-fund \
    --no-update-notifier --save-exact "openclaw@$openclaw_version" >&2
  touch "$installed"
fi
echo "$directory"
