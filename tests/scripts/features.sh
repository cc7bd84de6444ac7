#!/usr/bin/env bash
# Checks every combination of `xworld-host`'s features, and that the smallest stays small.
set -euo pipefail
cd "$(dirname "$0")/../.."

for server in "" server tls webhook tls,webhook; do
    for others in "" sqlite zip sqlite,zip; do
        echo "features: $server,$others"
        cargo clippy --quiet --locked -p xworld-host --no-default-features --features "$server,$others" -- -D warnings
    done
done

cargo clippy --quiet --locked -p xworld-host --no-default-features --features playground -- -D warnings
cargo clippy --quiet --locked -p xworld-host --no-default-features --example rooms -- -D warnings

crates=$(cargo tree --locked -p xworld-host --no-default-features -e normal,build --prefix none | cut -d' ' -f1 | sort -u)
echo "with none, $(wc -l <<<"$crates") crates"
if grep -xE 'tokio|hyper|http|axum|rustls|libsqlite3-sys' <<<"$crates"; then
    echo "those belong behind a feature" >&2
    exit 1
fi
