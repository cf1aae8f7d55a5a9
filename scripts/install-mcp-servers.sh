#!/usr/bin/env bash
# Installs the pinned MCP servers, for test/connectors/tool/. The broker runs no program from a checkout.
#   export WAYBILL_MCP_SERVERS="$(scripts/install-mcp-servers.sh [DIRECTORY])"
# Prints the directory, and does nothing more when they are there already.
set -euo pipefail

version=2026.8.31
directory="${1:-${XDG_CACHE_HOME:-$HOME/.cache}/waybill/mcp-servers}"
mkdir -p "$directory"
directory="$(cd "$directory" && pwd)"

if [ ! -e "$directory/installed-$version" ]; then
  npm install --prefix "$directory" --ignore-scripts --no-audit --no-fund --no-update-notifier --save-exact \
    @modelcontextprotocol/server-{filesystem,everything}@"$version" >&2
  touch "$directory/installed-$version"
fi
echo "$directory"
