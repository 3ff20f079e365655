#!/usr/bin/env bash
# fuzz.sh SECONDS [NAME...]: runs the fuzzers of tests/fuzz, or the named ones, for that long each,
# JOBS at a time. Each starts from the fixtures, the probes (as ELF files) and what it found in earlier runs.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=$1
names=("${@:2}")
((${#names[@]})) || mapfile -t names < <(basename -s .cpp tests/fuzz/*/*.cpp)

fuzz() {
  local seconds=$1 name=$2 work=build/fuzz/work/$2
  mkdir -p "$work/corpus"
  if ! "build/fuzz/fuzzers/fuzz_$name" -max_total_time="$seconds" -timeout=10 -max_len=65536 \
    -artifact_prefix="$work/" "$work/corpus" tests/fixtures build/probes &>"$work/log"; then
    tail -n 60 "$work/log"
    echo "fuzz: $name failed; its input is in $work" >&2
    return 1
  fi
  echo "fuzz: $name: $(tail -n 1 "$work/log")"
}
export -f fuzz

printf '%s\n' "${names[@]}" | xargs -n 1 -P "${JOBS:-1}" bash -c 'fuzz "$@"' fuzz "$seconds"
