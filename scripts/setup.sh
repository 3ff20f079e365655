#!/usr/bin/env bash
# Installs what is missing for the named groups: setup.sh GROUP...
# Debian packages go to the system. All else is pinned, and goes to a cache outside the checkout.
set -euo pipefail

scripts=$(dirname "$(realpath "$0")")
cache=${HOTPROBE_CACHE:-$HOME/.cache/hotprobe}

readonly RUNTIMES=(3.1.32 6.0.36 8.0.15 10.0.0)
readonly RUNTIMES_WITHOUT_CONDA=(3.1.32 6.0.36 8.0.22 10.0.0)
readonly PACKED_RUNTIME=11.0.0
readonly RUNTIMES_FOR_FULL_TESTS=(7.0.20 9.0.23)
readonly SDK=10.0.100 SDK_RUNTIME=10.0.0
readonly DOTNET_TOOLS=10.0.750501
readonly CLANG_TIDY=22.1.0
readonly SPEEDSCOPE=1.25.0
readonly LINKED_LIBRARIES=(libzstd-dev zlib1g-dev libboost1.81-dev libboost-url1.81-dev libssl-dev libsqlite3-dev
  libpugixml-dev libarchive-dev libbz2-dev liblzma-dev nettle-dev)

fail() {
  printf 'setup: %s\n' "$@" >&2
  exit 1
}

debian_packages() {
  # Elsewhere the names differ, and the build says what it misses.
  command -v dpkg-query >/dev/null && command -v apt-get >/dev/null || return 0
  local installed missing=() package sudo=()
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package in "$@"; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  echo "setup: installing ${missing[*]}" >&2
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq \
    --no-install-recommends "${missing[@]}" >/dev/null
}

# cached NAME COMMAND...: runs COMMAND FOLDER unless the cache has NAME. An interrupted install leaves no NAME.
cached() {
  local folder=$cache/$1
  [[ -d $folder ]] && return
  echo "setup: installing $1 in $cache" >&2
  mkdir -p "${folder%/*}"
  rm -rf "$folder.partial"
  "${@:2}" "$folder.partial"
  mv "$folder.partial" "$folder"
}

has_conda() { command -v micromamba >/dev/null; }

# can_have NAME: whether NAME, which only conda-forge has, can be installed. Else the tests that need it skip.
can_have() {
  has_conda && return
  echo "setup: skipping $1, which comes from conda-forge: micromamba is not on PATH (see mamba.readthedocs.io)" >&2
  return 1
}

# conda_create FOLDER ARGUMENTS...
conda_create() {
  local log
  log=$(micromamba create -y -p "$1" --override-channels -c conda-forge "${@:2}" 2>&1) ||
    fail "micromamba could not install ${*:2}:" "$(tail -n 10 <<<"$log")"
}

# from_conda_forge 'PACKAGE=VERSION...' FOLDER
from_conda_forge() {
  local packages
  read -ra packages <<<"$1"
  conda_create "$2" --no-deps "${packages[@]}"
}

# in_place NAME PACKAGE=VERSION...: with its dependencies, for a package that has its path built in.
in_place() {
  local folder=$cache/$1
  [[ -e $folder/.installed ]] && return
  echo "setup: installing $1 in $cache" >&2
  rm -rf "$folder"
  conda_create "$folder" "${@:2}"
  touch "$folder/.installed"
}

sdk() {
  debian_packages ca-certificates openssl
  "$scripts/dotnet.sh" --list-sdks &>/dev/null && return
  has_conda ||
    fail "a .NET SDK is needed: install version 6 or later (dot.net/download) so that dotnet is on PATH," \
      "or put micromamba on PATH (see mamba.readthedocs.io) to have one installed in $cache"
  cached dotnet-sdk from_conda_forge "dotnet-sdk=$SDK dotnet-runtime=$SDK_RUNTIME dotnet-aspnetcore=$SDK_RUNTIME"
}

# unpack_runtime_packs RID VERSION FOLDER: NuGet's packs for self-contained apps, laid out as an installation.
unpack_runtime_packs() {
  local version=$2 work=$3/work root=$3/lib/dotnet framework downloads=''
  local frameworks=(Microsoft.{NETCore,AspNetCore}.App)
  for framework in "${frameworks[@]}"; do
    downloads+="<PackageDownload Include='$framework.Runtime.$1' Version='[$version]' />"
  done
  mkdir -p "$work" "$root/host/fxr/$version"
  cat >"$work/Packs.csproj" <<END
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup><TargetFramework>net\$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework></PropertyGroup>
  <ItemGroup>$downloads</ItemGroup>
</Project>
END
  "$scripts/dotnet.sh" restore "$work" --packages "$work/packages" --verbosity quiet >&2
  for framework in "${frameworks[@]}"; do
    mkdir -p "$root/shared/$framework/$version"
    find "$work/packages/${framework,,}.runtime.$1/$version/runtimes" -type f \
      -exec mv -t "$root/shared/$framework/$version" {} \;
  done
  mv "$root/shared/${frameworks[0]}/$version/libhostfxr.so" "$root/host/fxr/$version"
  rm -rf "$work"
  chmod -R a+rX "$3"
}

# from_runtime_packs VERSION FOLDER
from_runtime_packs() {
  local framework=$2/lib/dotnet/shared/Microsoft.NETCore.App/$1
  unpack_runtime_packs linux-x64 "$@"
  # The pack of 3.1 lacks the list of its files, without which nothing starts.
  [[ $1 != 3.* ]] ||
    /usr/bin/python3 "$scripts/framework_manifest.py" "$framework" >"$framework/Microsoft.NETCore.App.deps.json"
  # The packs have no launcher, and any version's starts any runtime.
  install "$("$scripts/dotnet.sh" --list-sdks | sed -n '$s/.*\[\(.*\)\]/\1/p')/../dotnet" "$2/lib/dotnet"
}

runtimes() {
  local version
  if has_conda; then
    for version in "${RUNTIMES[@]}"; do
      cached "dotnet-$version" from_conda_forge "dotnet-runtime=$version dotnet-aspnetcore=$version"
    done
  else
    for version in "${RUNTIMES_WITHOUT_CONDA[@]}"; do cached "dotnet-$version" from_runtime_packs "$version"; done
  fi
  cached "dotnet-$PACKED_RUNTIME" from_runtime_packs "$PACKED_RUNTIME"
}

# From version 22 it skips system headers, and takes a third of the time of Debian's.
clang_tidy() {
  local libraries='libclang-cpp22.1 libllvm22 libxml2-16 icu libiconv liblzma libzlib zstd libstdcxx libgcc'
  local program=$cache/clang-tidy-$CLANG_TIDY/bin/clang-tidy
  if has_conda; then
    cached "clang-tidy-$CLANG_TIDY" from_conda_forge "clang-tools=$CLANG_TIDY clang-22=$CLANG_TIDY $libraries"
  elif [[ ! -x $program ]]; then
    debian_packages clang-tidy-19
    program=$(command -v clang-tidy-19)
  fi
  mkdir -p "$cache/bin"
  ln -sf "$program" "$cache/bin/clang-tidy"
}

pprof() {
  debian_packages golang-go golang-github-google-pprof-dev # a test also builds a Go library
  [[ -x $cache/bin/pprof ]] && return
  echo "setup: building pprof in $cache" >&2
  GO111MODULE=off GOPATH=/usr/share/gocode CGO_ENABLED=0 go build -o "$cache/bin/pprof" github.com/google/pprof
}

install_dotnet_tool() {
  "$scripts/dotnet.sh" tool install "$1" --version "$DOTNET_TOOLS" --tool-path "$2" >/dev/null
}

dotnet_tools() {
  local tool
  mkdir -p "$cache/bin"
  for tool in dotnet-trace dotnet-counters dotnet-gcdump dotnet-dump; do
    cached "$tool-$DOTNET_TOOLS" install_dotnet_tool "$tool"
    printf '#!/usr/bin/env bash\nDOTNET_ROOT=%q DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 exec %q "$@"\n' \
      "$cache/dotnet-${RUNTIMES[-1]}/lib/dotnet" "$cache/$tool-$DOTNET_TOOLS/$tool" >"$cache/bin/$tool"
    chmod +x "$cache/bin/$tool"
  done
}

install_speedscope() {
  mkdir -p "$1"
  (cd "$1" && tar -xzf "$(npm pack --silent "speedscope@$SPEEDSCOPE")" --strip-components=1)
}

bootstrap_debian() {
  debian_packages debootstrap
  debootstrap --variant=minbase --include=systemd,dbus bookworm "$1" >/dev/null
}

# unpack_libraries ARCH FOLDER
unpack_libraries() {
  APT_ARCH=$1 private_apt "$2" deb 'bookworm bookworm-security' download "${LINKED_LIBRARIES[@]}"
  unpack_all_in "$2"
}

# cross ARCH
cross() {
  local triplet
  triplet=$(triplet_of "$1")
  debian_packages "g++-${triplet/_/-}"
  cached "$1/libraries" unpack_libraries "$1"
}

# shellcheck source=scripts/setup-debian.sh
source "$scripts/setup-debian.sh"
# shellcheck source=scripts/setup-guest.sh
source "$scripts/setup-guest.sh"
# shellcheck source=scripts/setup-php.sh
source "$scripts/setup-php.sh"
# shellcheck source=scripts/setup-otlp.sh
source "$scripts/setup-otlp.sh"
# shellcheck source=scripts/setup-kube.sh
source "$scripts/setup-kube.sh"
# shellcheck source=scripts/setup-clickhouse.sh
source "$scripts/setup-clickhouse.sh"
# shellcheck source=scripts/setup-mono.sh
source "$scripts/setup-mono.sh"

for group in "$@"; do
  case $group in
    build)
      debian_packages g++ cmake ninja-build libcli11-dev libfmt-dev nlohmann-json3-dev libprotozero-dev \
        libutfcpp-dev "${LINKED_LIBRARIES[@]}"
      debian_packages ca-certificates
      command -v npm >/dev/null || debian_packages nodejs npm
      ;;
    cross-*) cross "${group#cross-}" ;;
    guest-*) guest "${group#guest-}" ;;
    sdk) sdk ;;
    demo)
      debian_packages wrk
      command -v php >/dev/null || debian_packages php-cli
      ;;
    unit) debian_packages libgtest-dev libgmock-dev ;;
    lint)
      clang_tidy
      debian_packages git clang-format-19 shellcheck black flake8 mypy php8.2-dev \
        php-codesniffer libusb-1.0-0-dev python3-websockets
      sdk
      ;;
    fuzz) debian_packages clang-19 libclang-rt-19-dev ;;
    e2e)
      command -v chromium >/dev/null || debian_packages chromium
      debian_packages python3-pytest runc wrk musl strace tmux time zsh fish groff-base qemu-user
      debian_packages postgresql-15
      debian_packages adb usbmuxd libimobiledevice-utils socat python3-websockets unzip libusb-1.0-0-dev
      sdk
      runtimes
      pprof
      cached "speedscope-$SPEEDSCOPE" install_speedscope
      monovm
      dotnet_tools
      php_for_tests
      otlp_for_tests
      kubernetes_for_tests
      clickhouse_for_tests
      ;;
    kubernetes) kubernetes_for_tests ;;
    mono) monovm ;;
    dotnet-tools)
      sdk
      runtimes
      dotnet_tools
      ;;
    dotnet-full)
      for version in "${RUNTIMES_FOR_FULL_TESTS[@]}"; do cached "dotnet-$version" from_runtime_packs "$version"; done
      ;;
    firefox) debian_packages firefox-esr ;;
    otlp) otlp_for_tests ;;
    php) php_for_tests ;;
    php-full) php_for_full_tests ;;
    clickhouse) clickhouse_for_tests ;;
    clickhouse-full) clickhouse_for_full_tests ;;
    systemd) ((EUID != 0)) || cached debian-12-systemd bootstrap_debian ;;
    *) fail "no such group: $group" ;;
  esac
done
