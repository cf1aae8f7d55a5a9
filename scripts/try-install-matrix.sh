#!/usr/bin/env bash
# Tries every way to install on Node 20, 24 and 26, under npm 11 and 12. It needs micromamba, and a built checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
cache="${XDG_CACHE_HOME:-$HOME/.cache}/waybill"

for node in 20 24 26; do
  [ -x "$cache/node-$node/bin/node" ] || micromamba create -q -y -p "$cache/node-$node" -c conda-forge "nodejs=$node" >&2
done
for npm in 11 12; do
  [ -d "$cache/npm-$npm/node_modules/npm" ] || npm install --silent --prefix "$cache/npm-$npm" "npm@$npm" >&2
done

echo "| Node | npm | Way | Packages | Install | Demo |"
echo "|---|---|---|---|---|---|"
status=0
# npm 12 does not run on Node 20.
for pair in 24:12 20:11 26:12 26:11 24:11; do
  "$cache/node-${pair%:*}/bin/node" scripts/try-install.js \
    --npm "$cache/npm-${pair#*:}/node_modules/npm/bin/npm-cli.js" project global git || status=1
done
exit $status
