#!/usr/bin/env bash
# Runs the `server` and `mounted` examples, and has bots finish matches against each.
set -euo pipefail
source "$(dirname "$0")/serving.sh"

for example in server mounted; do
    start "$target/debug/examples/$example" games "data-$example" config/signing.key.pub 127.0.0.1:0
    bots_play_without_errors
    kill "$server"
    wait "$server" || true
    server=
    echo "ok: $example"
done
