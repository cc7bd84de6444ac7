#!/usr/bin/env bash
# Installs `xworld` away from the checkout, and takes a new game from `xworld new` to finished matches.
#
#   install.sh git       from the last commit, with `cargo install --git`
#   install.sh package   from the unpacked output of `cargo package --workspace`
set -euo pipefail

repository=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server" || true; rm -rf "$work"' EXIT

# Only compiled dependencies are shared with other builds.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$repository/target}
export XWORLD_CONFIG_DIR=$work/config
unset XWORLD_ADMIN_TOKEN
install=(cargo install --debug --locked --root "$work/installed")
cd "$work"

case ${1:-} in
git)
    "${install[@]}" --git "file://$repository"
    ;;
package)
    rm -rf "$CARGO_TARGET_DIR/package"
    cargo package --manifest-path "$repository/Cargo.toml" --workspace --no-verify --allow-dirty
    mkdir unpacked
    for crate in "$CARGO_TARGET_DIR"/package/xworld-*.crate; do
        # With the archive's fixed dates, cargo would take changed files for ones it has compiled.
        tar --touch -xzf "$crate" -C unpacked
    done
    # The crates are not in a registry, so each finds the others beside it.
    for crate in xworld-shared xworld-host xworld-client; do
        install+=(--config "patch.crates-io.$crate.path='$(echo "$work/unpacked/$crate"-*)'")
    done
    "${install[@]}" --path unpacked/xworld-cli-*
    rm -rf unpacked
    ;;
*)
    echo "usage: $0 git|package" >&2
    exit 2
    ;;
esac
export PATH=$work/installed/bin:$PATH

xworld new duel
cd duel
CARGO_TARGET_DIR+=/tmp/game-target
cargo test
xworld publish

# A clone in another place, with nothing compiled, builds the very same package.
if [ "$1" = package ]; then
    git init --quiet
    git add --all
    git -c user.name=Author -c user.email=author@example.com commit --quiet --message 'Start the game'
    git clone --quiet . "$work/elsewhere/clone"
    (cd "$work/elsewhere/clone" && env -u CARGO_TARGET_DIR xworld build --version 1)
    cmp games/duel/1/files.txt "$work/elsewhere/clone/dist/duel/1/files.txt"
fi

mkfifo "$work/stdout"
# This may run at the lowest priority, on a busy machine.
xworld run --listen 127.0.0.1:0 --hook-deadline-ms 10000 >"$work/stdout" &
server=$!
exec 3<"$work/stdout"
read -r -t 120 url <&3

report=$(xworld bots duel --server "$url" --players 60 --seconds 15 --json | tr -d ' \n')
echo "$report"
grep -q '"errors":0[,}]' <<<"$report"
grep -q '"matchesFinished":[1-9]' <<<"$report"
