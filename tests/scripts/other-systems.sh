#!/usr/bin/env bash
# Type-checks the workspace for Windows and macOS.
set -euo pipefail
cd "$(dirname "$0")/../.."

# Nothing is linked, so SQLite's and ring's C need not be compiled.
export LIBSQLITE3_SYS_USE_PKG_CONFIG=1 SQLITE3_LIB_DIR=/
ring=$(cargo pkgid ring | sed 's/.*@/ring_core_/; s/\./_/g')_

flags=()
for target in x86_64-pc-windows-gnu aarch64-apple-darwin; do
    rustup target add "$target"
    flags+=(--target "$target" --config "target.$target.$ring.rustc-link-lib=[]")
done
cargo clippy --quiet --locked --workspace "${flags[@]}" -- -D warnings
