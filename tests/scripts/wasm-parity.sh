#!/usr/bin/env bash
# Checks that the same journal gives the same checksums natively and in wasm. It needs Node.
set -euo pipefail

cd "$(dirname "$0")/../.."
recording=$(mktemp)
trap 'rm -f "$recording"' EXIT

# As `cargo test` builds it, so that after that nothing is compiled again.
cargo test --quiet --no-run
"${CARGO_TARGET_DIR:-target}/debug/examples/record" >"$recording"
cargo rustc --quiet --package orbit --lib --crate-type cdylib --target wasm32-unknown-unknown
node tests/scripts/wasm-parity.mjs \
    "${CARGO_TARGET_DIR:-target}/wasm32-unknown-unknown/debug/orbit.wasm" "$recording"
