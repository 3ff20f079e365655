#!/bin/sh
# Installs the packages, unless they are already those of the lock file.
set -eu
cd "$(dirname "$0")"
cmp -s package-lock.json node_modules/.installed-lock.json && exit
npm ci --include=dev --prefer-offline --loglevel=error
cp package-lock.json node_modules/.installed-lock.json
