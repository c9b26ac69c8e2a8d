#!/bin/sh
# Installs the coding agents if need be, and runs their tests. Arguments go to vitest.
set -eu
cd "$(dirname "$0")"
if ! cmp -s package-lock.json node_modules/.installed-lock; then
  npm ci --include=optional --ignore-scripts --no-audit --no-fund
  cp package-lock.json node_modules/.installed-lock
fi
cd ../..

# The tests get a network of their own, which has only loopback. So an agent can reach the servers that they start, and
# nothing else. They get their own process ids too, so whatever an agent leaves running ends with them.
exec unshare --map-root-user --net --pid --fork --kill-child --mount-proc \
  sh -c 'PATH="$PATH:/usr/sbin" ip link set lo up && node_modules/.bin/vitest run "$@"; exit $?' \
  sh --config test/agents/vitest.config.ts --reporter=verbose "$@"
