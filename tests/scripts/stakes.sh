#!/usr/bin/env bash
# Builds the studio's server in `examples/stakes`, and kills it again and again under wagers.
set -euo pipefail
source "$(dirname "$0")/serving.sh"

example=(--locked --manifest-path "$repository/examples/stakes/Cargo.toml" --target-dir "$target")
# Linted as it is built, which saves checking all its dependencies too.
export RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings
STAKES_SITE=$PWD cargo test "${example[@]}" -- --nocapture
