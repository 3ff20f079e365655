#!/bin/bash
# Runs the tests of the emulated machine that this is in: those that its list names, with these arguments for pytest.
set -euo pipefail

# A shared folder is too slow to start a program from.
build=build
[[ $HOTPROBE_GUEST == amd64 ]] || build=build/arm64
export HOTPROBE_BINARY=/usr/bin/hotprobe
install "$build/hotprobe" "$HOTPROBE_BINARY"
mapfile -t tests < <(grep -v '^#\|^$' "tests/guest/$HOTPROBE_GUEST.txt")
exec python3 -m pytest -o cache_dir=/tmp/pytest --color=no "${tests[@]}" "$@"
