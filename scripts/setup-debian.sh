# shellcheck shell=bash
# Debian's packages, unpacked and not installed. Other scripts read this file.

# private_apt FOLDER 'deb|deb-src' 'SUITE...' ARGUMENTS...: apt-get in FOLDER, on those suites of the system's Debian
# mirror. The system's own lists stay as they are. APT_ARCH names another CPU.
private_apt() {
  local state=$1/apt label suite arch=${APT_ARCH:-$(dpkg --print-architecture)}
  mkdir -p "$state/lists/partial" "$state/none"
  for suite in $3; do
    label=Debian
    [[ $suite != *-security ]] || label=Debian-Security
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' "Label: $label" |
      sed -n "1s|.*|$2 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] & $suite main|p"
  done >"$state/sources.list"
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/none"
    -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o Dir::State::Status=/dev/null
    -o "APT::Sandbox::User=$(id -un)" -o "APT::Architecture=$arch" -o "APT::Architectures=$arch")
  "${apt[@]}" update
  (cd "$1" && "${apt[@]}" "${@:4}")
  rm -rf "$state"
}

# download_with_dependencies FOLDER 'SUITE...' PACKAGE...
download_with_dependencies() {
  mkdir -p "$1/partial"
  private_apt "$1" deb "$2" install -y --download-only --no-install-recommends -o "Dir::Cache::Archives=$1" "${@:3}" >/dev/null
  rm -r "$1/partial" "$1/lock"
}

unpack_all_in() {
  local file
  for file in "$1"/*.deb; do
    dpkg-deb --fsys-tarfile "$file" | tar -x --keep-directory-symlink -C "$1"
    rm "$file"
  done
}

# The CPU's name in Debian, and in the names of compilers and library folders.
triplet_of() {
  case $1 in
    amd64) echo x86_64-linux-gnu ;;
    arm64) echo aarch64-linux-gnu ;;
    *) echo "ARCH is amd64 or arm64, not '$1'" >&2 && return 2 ;;
  esac
}

# A system without cross tools may lack the long name of its own.
strip_for() { command -v "$(triplet_of "$1")-strip" || echo strip; }
