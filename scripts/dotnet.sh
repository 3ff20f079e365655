#!/usr/bin/env bash
# Runs the .NET SDK: the one on PATH if it is version 6 or later, else the one that setup.sh installed.
set -euo pipefail

# No ICU needed, and no build server left running.
export DOTNET_NOLOGO=1 DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
export DOTNET_GENERATE_ASPNET_CERTIFICATE=false MSBUILDDISABLENODEREUSE=1 UseSharedCompilation=false
export DOTNET_CLI_USE_MSBUILD_SERVER=0

for dotnet in dotnet "${HOTPROBE_CACHE:-$HOME/.cache/hotprobe}/dotnet-sdk/lib/dotnet/dotnet"; do
  if grep -qE '^([6-9]|[1-9][0-9])\.' <<<"$("$dotnet" --list-sdks 2>/dev/null)"; then
    exec "$dotnet" "$@"
  fi
done
echo "No .NET SDK of version 6 or later was found. Run scripts/setup.sh sdk." >&2
exit 1
