#!/usr/bin/env bash
# Starts the sample shop under load, and profiles it. `make demo` builds both first.
set -euo pipefail
cd "$(dirname "$0")/.."

duration=${DEMO_DURATION:-10s}
out=${DEMO_OUTPUT:-$PWD/build/demo}
mkdir -p "$out"

started=()
stop() {
  kill "${started[@]}" 2>/dev/null || true
  wait
}
trap stop EXIT

show() {
  printf '\n$ hotprobe %s\n' "$*"
  build/hotprobe "$@"
}

: >"$out/shop.log"
scripts/dotnet.sh build/workloads/shop/Shop.dll --urls http://127.0.0.1:0 &>"$out/shop.log" &
shop=$!
started+=("$shop")

until url=$(grep -o -m 1 'http://127.0.0.1:[0-9]*' "$out/shop.log"); do
  if ! kill -0 "$shop" 2>/dev/null || ((SECONDS > 60)); then
    cat "$out/shop.log" >&2
    echo "demo: the shop did not start" >&2
    exit 1
  fi
  sleep 0.1
done

echo "The shop of examples/shop is at $url, as process $shop. Its search is slow: why?"
wrk --threads 1 --connections 4 --duration 10m "$url/products?search=blue+lamp" >/dev/null &
started+=($!)
sleep 2

show ps
show record "$shop" -d "$duration" -o "$out/shop.hotprobe" -o "$out/shop.html"
printf '\nOpen the report: %s\n' "$out/shop.html"
