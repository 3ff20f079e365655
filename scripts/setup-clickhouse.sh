# shellcheck shell=bash
# ClickHouse for the tests of the server's store. Sourced by setup.sh.

readonly CHDB=3.4.0

# Installing the package would start a daemon and enable it at boot, so it is only unpacked.
unpack_clickhouse_server() {
  mkdir -p "$1"
  (cd "$1" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" clickhouse-server && dpkg-deb -x ./*.deb . &&
    rm ./*.deb)
}

clickhouse_for_tests() {
  command -v apt-get >/dev/null || return 0
  debian_packages clickhouse-common tzdata libzookeeper-java
  command -v java >/dev/null || debian_packages default-jre-headless
  cached clickhouse-server unpack_clickhouse_server
}

install_chdb() {
  mkdir -p "$1"
  npm install --silent --ignore-scripts --no-audit --no-fund --prefix "$1" "chdb@$CHDB"
}

# A current ClickHouse, as a library of 570 MB.
clickhouse_for_full_tests() {
  cached "chdb-$CHDB" install_chdb
}
