#!/usr/bin/env bash
# install.sh PREFIX [DESTDIR]: puts what `make` built, with all that goes with it, into DESTDIR/PREFIX.
# With ARCH and OUT it takes the program of another CPU from that folder.
set -euo pipefail
umask 022

root=$(dirname "$(dirname "$(realpath "$0")")")
# shellcheck source=scripts/setup-debian.sh
source "$root/scripts/setup-debian.sh"
binary=$root/build/hotprobe
strip='strip'
[[ ${OUT:-build} == build ]] || strip=$(strip_for "${ARCH:?}")
prefix=$(realpath -ms "${1/#\~/$HOME}")
to=${2:-}$prefix
share=$to/share

mkdir -p "$to/bin" "$to/lib/systemd/system" \
  "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
# An upgrade leaves no file of the version before. With PREFIX=~/.local, share/hotprobe also holds a server's data.
rm -rf "$share"/hotprobe/{helm,php-extension} "$share/doc/hotprobe"
mkdir -p "$share/hotprobe/php-extension"/{php,wire} "$share/doc/hotprobe"

install -s --strip-program="$strip" "$root/${OUT:-build}/hotprobe" "$to/bin/hotprobe"
ln -sf hotprobe "$to/bin/kubectl-hotprobe"

"$binary" manual >"$share/man/man1/hotprobe.1"
"$binary" completion bash >"$share/bash-completion/completions/hotprobe"
"$binary" completion zsh >"$share/zsh/site-functions/_hotprobe"
"$binary" completion fish >"$share/fish/vendor_completions.d/hotprobe.fish"

program=$prefix/bin/hotprobe
[[ $program != *' '* ]] || program=\"$program\"
for unit in "$root"/deploy/systemd/*.service; do
  text=$(<"$unit")
  printf '%s\n' "${text//\/usr\/local\/bin\/hotprobe/"$program"}" >"$to/lib/systemd/system/${unit##*/}"
done
install -m 644 "$root"/deploy/{systemd/agent.conf,hotprobe.yaml} "$share/hotprobe"
cp -R --no-preserve=mode "$root/deploy/helm" "$share/hotprobe"

extension=$share/hotprobe/php-extension
install -m 644 "$root/probes/VERSION" "$extension"
install -m 644 "$root"/probes/php/*.{cpp,h} "$extension/php"
install -m 644 "$root"/probes/wire/{ring,php_*}.h "$extension/wire"
for header in "$root"/probes/arch/{,*/}cycle_counter.h; do
  install -D -m 644 "$header" "$extension/${header#"$root/probes/"}"
done
install "$root/probes/php/build.sh" "$extension/php"

cp -R --no-preserve=mode "$root/README.md" "$root/docs" "$share/doc/hotprobe"
if command -v dpkg-query >/dev/null; then
  "$root/scripts/notices.sh" >"$share/doc/hotprobe/NOTICES"
else
  echo "install: NOTICES is left out, because the libraries' notices are taken from Debian's packages" >&2
fi
