#!/usr/bin/env bash
# Installs the pinned Claude Code, Codex and opencode, for test/wall/agents.test.ts.
#   export WAYBILL_AGENTS="$(scripts/install-agents.sh [DIRECTORY])"
# Prints the directory, and does nothing more when they are there already.
set -euo pipefail

claude=2.1.358
codex=0.177.4
opencode=1.19.5
directory="${1:-${XDG_CACHE_HOME:-$HOME/.cache}/waybill/agents}"
mkdir -p "$directory"
directory="$(cd "$directory" && pwd)"
installed="$directory/installed-$claude-$codex-$opencode"

if [ ! -e "$installed" ]; then
  npm install --prefix "$directory" --ignore-scripts --no-audit --no-fund --no-update-notifier --save-exact \
    "@anthropic-ai/claude-code@$claude" "@openai/codex@$codex" "opencode-ai@$opencode" >&2
  # All that their install scripts do here is put the program for this machine in place.
  machine="$(node -p 'process.platform + "-" + process.arch')"
  modules="$directory/node_modules"
  ln -f "$modules/@anthropic-ai/claude-code-$machine/claude" "$modules/@anthropic-ai/claude-code/bin/claude.exe"
  ln -f "$modules/opencode-$machine/bin/opencode" "$modules/opencode-ai/bin/opencode.exe"
  touch "$installed"
fi
echo "$directory"
