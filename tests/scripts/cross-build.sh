#!/usr/bin/env bash
# Builds one package for this machine and for another processor, by the documented route.
set -euo pipefail
source "$(dirname "$0")/serving.sh"

other=aarch64-unknown-linux-gnu
[ "$(uname -m)" != aarch64 ] || other=x86_64-unknown-linux-gnu

build() {
    cd "$repository/tests/games/tally"
    CARGO_TARGET_DIR=$target/tmp/game-target "$xworld" build --version 2 --out "$work/dist" \
        --target "$other" --target "$(rustc --print host-tuple)"
}

if ! command -v cargo-zigbuild >/dev/null; then
    ! (build) 2>refusal || fail "it built with no linker"
    grep 'pip install cargo-zigbuild ziglang' refusal
    python3 -m venv tools
    PATH=$work/tools/bin:$PATH
    pip install --quiet cargo-zigbuild ziglang
fi
(build)

library=dist/tally/2/server/$other/libtally.so
readelf -h "$library" | grep -i "machine:.*$(cut -c-3 <<<"$other")"
glibc=$(readelf -V "$library" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
printf '%s\n' "$glibc" GLIBC_2.17 | sort -VC || fail "it needs $glibc"

"$xworld" sign dist/tally/2
start "$xworld" run --listen 127.0.0.1:0
"$xworld" publish dist/tally/2 --to "$url"
