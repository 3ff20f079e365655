#!/usr/bin/env bash
# Prints the notices of all that is compiled or linked into build/hotprobe. The list comes from the build
# itself, so that a new library cannot be forgotten.
set -euo pipefail
cd "$(dirname "$0")/.."

heading() {
  printf '\n%s\n%s\n%s\n\n' "$(printf '=%.0s' {1..79})" "$1" "$(printf '=%.0s' {1..79})"
}

system_files() {
  local objects
  mapfile -t objects < <(ninja -C build -t inputs hotprobe | grep '\.o$')
  { ninja -C build -t deps "${objects[@]}" && ninja -C build -t commands hotprobe | tail -n 1; } |
    tr ' ' '\n' | sort -u | grep -E '^(/|\.\./)' | { env -C build xargs realpath -qe || true; } | grep '^/usr/'
}

# The kernel's headers only describe its interface.
mapfile -t packages < <(system_files | sort -u | { xargs dpkg-query -S 2>/dev/null || true; } |
  sed 's/[:,].*//' | grep -E '^(lib|zlib)|-dev$' | grep -vx linux-libc-dev | sort -u)
((${#packages[@]})) || { echo 'notices: build/hotprobe is not built; run make' >&2 && exit 1; }

cat <<'END'
hotprobe is linked statically. It holds code of the libraries below, under their own terms.
The GNU C Library is under the LGPL: to link hotprobe with another build of it, run `make` in hotprobe's source.
`apt-get source NAME=VERSION` gives the source of each Debian package.
END

declare -A shown
for package in "${packages[@]}"; do
  heading "$(dpkg-query -W -f '${Package} ${Version}\n' "$package" | head -n 1)"
  notice=$(realpath "/usr/share/doc/$package/copyright")
  if [[ -v shown[$notice] ]]; then echo "See ${shown[$notice]}."; else cat "$notice"; fi
  shown[$notice]=$package
done

for module in $(node -p 'Object.keys(require("./web/package.json").dependencies).join(" ")'); do
  heading "$module $(node -p "require('./web/node_modules/$module/package.json').version"), in the HTML pages"
  cat "web/node_modules/$module/LICENSE"
done

grep -oh '/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' "${!shown[@]}" | sort -u | while read -r licence; do
  [[ -f $licence ]] || continue
  heading "$licence"
  cat "$licence"
done
