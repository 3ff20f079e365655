# shellcheck shell=bash disable=SC2154
# The PHP groups of setup.sh, which reads this file and defines $cache and the functions used here.

readonly CONDA_PHP=(7.4.27 8.5.9) CONDA_PHP_FULL=(7.3.33 8.0.14 8.1.13)

# Installed, these would start servers, and put Xdebug into every PHP of the machine.
unpack_servers_and_extensions() {
  mkdir -p "$1"
  (cd "$1" && apt-get -qq -o "APT::Sandbox::User=$(id -un)" download nginx php8.2-{fpm,xdebug,tideways} \
    php-excimer libapache2-mod-php8.2)
  unpack_all_in "$1"
}

# Installed, these would configure Apache.
unpack_applications() {
  mkdir -p "$1"
  (cd "$1" && apt-get -qq -o "APT::Sandbox::User=$(id -un)" download wordpress{,-theme-twentytwentyone} mediawiki{,-classes})
  unpack_all_in "$1"
  find "$1" -xtype l -delete
}

# It runs on Debian 13's libraries, loader included.
unpack_php_8_4() {
  private_apt "$1" deb trixie download php8.4-{cli,dev,opcache} libc6 libargon2-1 libpcre2-8-0 libsodium23 \
    libssl3t64 libxml2 zlib1g libzstd1 liblzma5
  unpack_all_in "$1"
  mkdir "$1/bin"
  local home=${1%.partial}
  local libraries=$home/usr/lib/x86_64-linux-gnu
  mv "$1/usr/bin/php8.4" "$1/bin/php"
  patchelf --set-interpreter "$libraries/ld-linux-x86-64.so.2" --force-rpath --set-rpath "$libraries" "$1/bin/php"
}

# unpack_fpm VERSION 'SUITE...' FOLDER: FPM and the applications' extensions from another release of Debian. It runs on
# that release's libraries, loader included.
unpack_fpm() {
  local home=${3%.partial} program
  local libraries=$home/usr/lib/x86_64-linux-gnu:$home/lib/x86_64-linux-gnu
  download_with_dependencies "$3" "$2" "php$1"-{fpm,intl,mbstring,mysql,pgsql,xml}
  mkdir "$3/bin"
  unpack_all_in "$3"
  mv "$3/usr/sbin/php-fpm$1" "$3/bin/php-fpm"
  mv "$3/usr/bin/php$1" "$3/bin/php"
  program=$(cd "$3" && find . -path '*/x86_64-linux-gnu/ld-linux-x86-64.so.2' -print -quit)
  patchelf --set-interpreter "$home/$program" --force-rpath --set-rpath "$libraries" "$3"/bin/php{,-fpm}
  chmod -R a+rX "$3"
}

# build_php 'CONFIGURE OPTIONS' FOLDER: a minimal, stripped PHP 8.2 from Debian's source package.
build_php() {
  local options home=${2%.partial}
  read -ra options <<<"$1"
  private_apt "$2/source" deb-src bookworm source --download-only php8.2
  (
    cd "$2/source" || exit
    tar -xf php8.2_*.orig.tar.?z --strip-components=1
    CFLAGS=-O1 ./configure --prefix="$home" --disable-all --disable-cgi --disable-phpdbg "${options[@]}"
    nice make -j "${JOBS:-$(nproc)}"
    make install-cli install-headers install-programs install-build INSTALL_ROOT="$PWD/installed"
  ) &>"$2/build.log" || fail "PHP did not build:" "$(tail -n 20 "$2/build.log")"
  mv "$2/source/installed$home"/* "$2"
  strip "$2/bin/php"
  rm -rf "$2/source"
}

conda_php() {
  can_have "PHP $1" || return 0
  in_place "php-${1%.*}" "php=$1"
}

php_for_tests() {
  local version
  debian_packages php8.2-{cli,dev,mbstring,opcache} apache2-bin libapparmor1 php-parser php-twig valgrind wrk
  debian_packages php-illuminate-{routing,events} php-symfony-{http-kernel,routing}
  cached php-servers unpack_servers_and_extensions
  for version in "${CONDA_PHP[@]}"; do conda_php "$version"; done
}

php_for_full_tests() {
  local version
  php_for_tests
  debian_packages patchelf xz-utils
  debian_packages php8.2-{curl,mysql,redis} php-guzzlehttp-guzzle redis-tools mariadb-server-core
  debian_packages php8.2-{intl,pgsql,xml} php-laravel-framework php-symfony-{messenger,http-client} musl-tools
  debian_packages php-doctrine-dbal php-symfony-polyfill-php80
  cached php-applications unpack_applications
  for version in "${CONDA_PHP_FULL[@]}"; do conda_php "$version"; done
  cached php-8.4 unpack_php_8_4
  cached php-7.4-fpm unpack_fpm 7.4 bullseye
  cached php-8.4-fpm unpack_fpm 8.4 trixie
  cached php-8.5-fpm unpack_fpm 8.5 'sid experimental'
  cached php-8.2-zts build_php '--enable-zts --enable-pcntl'
  cached php-8.2-musl build_php 'CC=musl-gcc --without-valgrind'
}
