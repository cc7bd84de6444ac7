#!/usr/bin/env bash
# Checks a package of `rps` against OpenSSL, coreutils and unzip, and its wasm against its budget.
set -euo pipefail

readonly WASM_BUDGET_BYTES=50000

repository=$(cd "$(dirname "$0")/../.." && pwd)
target=${CARGO_TARGET_DIR:-$repository/target}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export XWORLD_CONFIG_DIR=$work/config

# As `cargo test` builds it, so that after that nothing is compiled again.
cargo test --quiet --no-run --manifest-path "$repository/Cargo.toml"
xworld=$target/debug/xworld

# The end-to-end tests compile games into this folder too.
(cd "$repository/templates/rps" &&
    CARGO_TARGET_DIR=$target/tmp/game-target "$xworld" build --version 1 --out "$work/dist")
cd "$work/dist/rps/1"

# OpenSSL reads our keys, and agrees with our signature.
"$xworld" keygen --out "$work/ours"
"$xworld" sign . --key "$work/ours"
openssl pkey -in "$work/ours" -pubout | cmp - "$work/ours.pub"
openssl pkeyutl -verify -rawin -pubin -inkey "$work/ours.pub" -in files.txt -sigfile files.txt.sig

# We read OpenSSL's keys, and make the same signature with them.
openssl genpkey -algorithm ed25519 -out "$work/theirs"
openssl pkey -in "$work/theirs" -pubout -out "$work/theirs.pub"
"$xworld" sign . --key "$work/theirs"
openssl pkeyutl -sign -rawin -inkey "$work/theirs" -in files.txt | cmp - files.txt.sig
"$xworld" verify . --trust "$work/theirs.pub"

# Other tools write the same list from the same files.
{
    echo 'xworld-files 1'
    find . -type f ! -path './files.txt*' | cut -c3- | LC_ALL=C sort | while read -r path; do
        printf '%s\t%d\t%s\t%s\n' "$(md5sum <"$path" | cut -c-32)" "$(wc -c <"$path")" \
            "$(sha256sum <"$path" | cut -c-64)" "$path"
    done
} | diff - files.txt

"$xworld" pack . --out "$work/rps.zip"
unzip -q "$work/rps.zip" -d "$work/unzipped"
diff -r . "$work/unzipped"

gzipped=$(gzip -9 <client/game.wasm | wc -c)
echo "The wasm of rps is $gzipped bytes gzipped; the budget is $WASM_BUDGET_BYTES."
test "$gzipped" -le "$WASM_BUDGET_BYTES"
