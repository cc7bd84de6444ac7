#!/usr/bin/env bash
# Checks that the same journal gives the same checksums natively and in wasm. It needs Node.
set -euo pipefail

cd "$(dirname "$0")/../.."
recording=$(mktemp)
trap 'rm -f "$recording"' EXIT

cargo run --quiet --package orbit --example record >"$recording"
cargo rustc --quiet --package orbit --lib --crate-type cdylib --target wasm32-unknown-unknown
node tests/scripts/wasm-parity.mjs \
    "${CARGO_TARGET_DIR:-target}/wasm32-unknown-unknown/debug/orbit.wasm" "$recording"
