#!/usr/bin/env bash
# demo.sh [php] [dotnet]: profiles each sample shop under load, and asks the last one why it is slow.
# `make demo` builds what it needs.
set -euo pipefail
cd "$(dirname "$0")/.."

duration=${DEMO_DURATION:-10s}
out=${DEMO_OUTPUT:-$PWD/build/demo}
mkdir -p "$out"

started=()
stop() {
  kill "${started[@]}" 2>/dev/null || true
  wait
  started=()
}
trap stop EXIT

show() {
  printf '\n$ hotprobe %s\n' "$*"
  build/hotprobe "$@"
}

# serve NAME COMMAND...: starts examples/NAME, and sets $shop to its pid and $url to its address.
serve() {
  local log=$out/$1.log deadline=$((SECONDS + 60))
  : >"$log"
  "${@:2}" &>"$log" &
  shop=$!
  started+=("$shop")
  until url=$(grep -o -m 1 'http://127.0.0.1:[0-9]*' "$log"); do
    if ! kill -0 "$shop" 2>/dev/null || ((SECONDS > deadline)); then
      cat "$log" >&2
      echo "demo: examples/$1 did not start" >&2
      exit 1
    fi
    sleep 0.1
  done
  printf '\nThe shop of examples/%s is at %s, as process %s. Its search is slow.\n' "$1" "$url" "$shop"
}

# load CONNECTIONS PATH
load() {
  wrk --threads 1 --connections "$1" --duration 10m "$url$2" >/dev/null &
  started+=($!)
}

reports=()
profile() {
  show ps
  show record "$shop" -d "$duration" -o "$out/$1.hotprobe" -o "$out/$1.html"
  reports+=("$out/$1.html")
}

for part in "$@"; do
  stop
  case $part in
    php)
      serve php-shop env SHOP_INCIDENTS=hot-method php -q -S 127.0.0.1:0 examples/php-shop/index.php
      load 2 '/products?search=blue+lamp'
      load 1 /checkout
      profile php-shop
      show dump "$shop" --args
      ;;
    dotnet)
      serve shop scripts/dotnet.sh build/workloads/shop/Shop.dll --urls http://127.0.0.1:0 --incidents hot-method
      load 4 '/products?search=blue+lamp'
      sleep 2
      profile shop
      ;;
    *) echo "demo: no such part: $part" >&2 && exit 2 ;;
  esac
done
echo
printf 'Open the report: %s\n' "${reports[@]}"

kill "${started[@]:1}"
started=("$shop")
load 2 /recommendations
printf '\nNow its customers ask for recommendations, where a mistake is planted.\n'
show why "$shop" -d "$duration" -o "$out/why.hotprobe"
