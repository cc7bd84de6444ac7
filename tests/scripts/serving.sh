# shellcheck shell=bash
# For scripts that need a server: makes a working folder with `tally` published in its `games`.

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
target=${CARGO_TARGET_DIR:-$repository/target}
xworld=$target/debug/xworld
work=$(mktemp -d)
server=

clean_up() {
    [ -z "$server" ] || { kill -9 "$server" && wait "$server"; } 2>/dev/null || true
    cd /
    ! mountpoint -q "$work/disk" 2>/dev/null || umount --lazy "$work/disk"
    rm -rf "$work"
}
trap clean_up EXIT

fail() {
    echo "error: $*" >&2
    exit 1
}

# eventually WHAT COMMAND...
eventually() {
    local deadline=$((SECONDS + 60))
    until "${@:2}"; do
        ((SECONDS < deadline)) || fail "gave up waiting until $1"
        sleep 0.1
    done
}

# Runs a command that prints a server's URL, and sets `server` and `url`.
start() {
    rm -f url
    "$@" >url &
    server=$!
    eventually "the server prints its URL" test -s url
    url=$(head -n 1 url)
}

# Fails unless the bots' report in a file has finished matches and no errors.
check_report() {
    grep -q '"errors":0,' "$1" && grep -q '"matchesFinished":[1-9]' "$1" || fail "$(cat "$1")"
}

bots_play_without_errors() {
    "$xworld" bots tally --server "$url" --players 4 --seconds 5 --json >report
    check_report report
}

export XWORLD_CONFIG_DIR=$work/config XWORLD_CACHE_DIR=$work/cache XWORLD_ADMIN_TOKEN=script-$$-$RANDOM
# As `cargo test` builds it, so that after that nothing is compiled again.
cargo test --quiet --no-run --locked --manifest-path "$repository/Cargo.toml"
(
    cd "$repository/tests/games/tally"
    CARGO_TARGET_DIR=$target/tmp/game-target "$xworld" build --version 1 --out "$work/dist"
)
cd "$work" || exit
"$xworld" sign dist/tally/1
"$xworld" publish dist/tally/1
