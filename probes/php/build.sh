#!/usr/bin/env bash
# Builds the tracing extension: build.sh [PHP_CONFIG [OUTPUT]]
# It needs a C++17 compiler and that PHP's headers, and nothing else of this project's.
set -euo pipefail

probes=$(dirname "$(dirname "$(realpath "$0")")")
php_config=${1:-php-config} output=${2:-hotprobe.so} compiler=${CXX:-c++}

fail() {
  printf 'php-extension: %s\n' "$1" >&2
  exit 1
}

command -v "$php_config" >/dev/null ||
  fail "there is no $php_config: install PHP's headers (php-dev on Debian), or name its php-config (with make: PHP_CONFIG=PATH)"
command -v "$compiler" >/dev/null || fail "there is no C++ compiler called $compiler: install g++, or set CXX"
headers=$("$php_config" --include-dir)
[[ -f $headers/main/php.h ]] || fail "$php_config names $headers, which does not hold PHP's headers"
version=$(<"$probes/VERSION")
read -ra extra <<<"${CXXFLAGS:-}"

# It is never unloaded, since in a thread-safe PHP its threads can outlive the interpreter.
# As one unit, so that the hooks can inline the monitor. It gets a new inode: a running PHP may have the old one.
mkdir -p "$(dirname "$output")"
trap 'rm -f "$output.$$"' EXIT
printf '#include "%s"\n' "$probes"/php/*.cpp |
  "$compiler" -x c++ - -std=gnu++17 -O2 -Wall -Wextra -Wno-unused-parameter -fPIC -shared -fvisibility=hidden \
    -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-strict-aliasing -fno-plt \
    -DHOTPROBE_VERSION="\"$version\"" -I "$probes" \
    -isystem "$headers" -isystem "$headers/main" -isystem "$headers/Zend" -isystem "$headers/TSRM" \
    ${extra[@]+"${extra[@]}"} -nodefaultlibs -Wl,--as-needed,-z,relro,-z,nodelete -lpthread -lc -lgcc -o "$output.$$"
mv "$output.$$" "$output"

cat <<EOF
Built $output for PHP $("$php_config" --version). To install it:
  install -m 644 $output $("$php_config" --extension-dir)/hotprobe.so
  add the line extension=hotprobe.so to php.ini (php --ini says where that is; FPM may have its own)
  restart PHP, and check with: php --ri hotprobe
EOF
