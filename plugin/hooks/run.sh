#!/bin/sh
# Hands one of Claude Code's events to the `jarvis` on the PATH. With --warn, it says so if there is none.

# Claude Code runs the hooks of `jarvis connect` too, and each event must be answered once.
if grep -qs ' hook claude .*# jarvis"' "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/settings.json"; then
  exec cat >/dev/null
fi

command -v jarvis >/dev/null && exec jarvis hook claude

# The event is read to its end, so that Claude Code does not write to a closed pipe.
cat >/dev/null
if [ "$1" = --warn ]; then
  echo '{"systemMessage":"Jarvis is not on the PATH, so its plugin is doing nothing. Install Jarvis, or uninstall the plugin."}'
fi
