#!/usr/bin/env bash
# Runs the level-1 example on the `hello` template.
set -euo pipefail

repository=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export XWORLD_CONFIG_DIR=$work/config
cd "$repository"

# As `cargo test` builds it, so that after that nothing is compiled again.
cargo test --quiet --no-run
target=$(cd "${CARGO_TARGET_DIR:-target}" && pwd)
xworld=$target/debug/xworld
"$xworld" keygen --out "$work/key" >/dev/null
# The end-to-end tests compile their games in the same folder.
package=$(cd templates/hello && CARGO_TARGET_DIR=$target/tmp/game-target "$xworld" build --out "$work/dist")
"$xworld" sign "$package" --key "$work/key" >/dev/null

output=$("$target/debug/examples/rooms" "$package" "$work/key.pub")
echo "$output"
[ "$(grep -c '^message 2: ' <<<"$output")" = 3 ]
[ "$(tail -n 1 <<<"$output")" = 'ended with 7' ]
