#!/usr/bin/env bash
# Fetches GitHub's published description of its API, for test/support/github-description.ts.
#   export WAYBILL_GITHUB_API="$(scripts/install-github-api.sh [DIRECTORY])"
# Prints the file. The whole package is many times larger, so it is no dependency.
set -euo pipefail

version=24.0.0
directory="${1:-${XDG_CACHE_HOME:-$HOME/.cache}/waybill/github-api-$version}"
mkdir -p "$directory"
cd "$directory"

if [ ! -e description.json ]; then
  archive="$(npm pack --silent "@octokit/openapi@$version")"
  tar -xzOf "$archive" package/generated/api.github.com.json >description.part
  mv description.part description.json
  rm "$archive"
fi
echo "$PWD/description.json"
