#!/usr/bin/env bash
# Runs every linter, and fails if any does. With --fix, runs the formatters instead.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

python=${PYTHON:-/usr/bin/python3}
failed=()

# sources ARRAY PATTERN...: new files count too, and no git is needed.
sources() {
  local pattern names=(-false)
  for pattern in "${@:2}"; do names+=(-o -name "$pattern"); done
  mapfile -t "$1" < <(find . \( -path ./build -o -name .git -o -name node_modules \) -prune -o \
    -type f \( "${names[@]}" \) -print | sort)
}

check() {
  echo "lint: $1"
  "${@:2}" || failed+=("$1")
}

declare -a cpp shell
sources cpp '*.cpp' '*.h'
sources shell '*.sh' '*.bash'
csharp=(scripts/dotnet.sh format whitespace . --folder --include examples/ tests/workloads/ tests/judge/)

if [[ ${1:-} == --fix ]]; then
  clang-format-19 -i "${cpp[@]}" && "$python" -m black -q bench scripts tests && "${csharp[@]}" &&
    npm --prefix web run --silent format
  exit
fi

# It takes the longest, and the others use only one core.
"$python" scripts/tidy.py &
tidy=$!
check clang-format clang-format-19 --dry-run --Werror "${cpp[@]}"
check shellcheck shellcheck .ci/run "${shell[@]}"
check phpcs phpcs -q
check black "$python" -m black -q --check --diff bench scripts tests
check flake8 "$python" -m flake8 bench scripts tests
check mypy "$python" -m mypy --no-error-summary bench scripts tests/rig
check "dotnet format" "${csharp[@]}" --verify-no-changes
check "C# warnings" make -s build/workloads/app/.built build/workloads/shop/.built build/workloads/service/.built
check web npm --prefix web run --silent lint
check clang-tidy wait "$tidy"

if ((${#failed[@]})); then
  echo "lint: failed: ${failed[*]} (\`make format\` mends formatting)" >&2
  exit 1
fi
