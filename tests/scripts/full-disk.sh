#!/usr/bin/env bash
# Fills the disk under a server's data and log while bots play. Needs Linux, and root to mount.
set -euo pipefail
source "$(dirname "$0")/serving.sh"

mkdir disk
# Well above what SQLite's write-ahead log grows to between checkpoints.
mount -t tmpfs -o size=256m tmpfs disk || fail "cannot mount a tmpfs; run this as root"

# The free-space limit is off, so that writes really fail.
logged_server() {
    exec "$xworld" run --data disk/data --free-disk-mib 0 --listen 127.0.0.1:0 2>>disk/log
}
status_has() { "$xworld" status --server "$url" --json | grep -q "$1"; }
fill() { ! cat /dev/zero >>disk/filler 2>/dev/null; }
# Again each time, as the server may give some space back.
is_stuck() { fill && status_has '"refusing":"[^"]*cannot be'; }

# Bots are refused new matches meanwhile. Any other error means a match was lost or aborted.
play_and_fill() {
    "$xworld" bots tally --server "$url" --players 40 --seconds "$1" >report &
    bots=$!
    eventually "matches run" status_has '"rooms":[1-9][0-9]'
    # The log's last page must be full too, for its next line to fail.
    fill && { cat /dev/zero >>disk/log 2>/dev/null || true; }
    eventually "the server says that it cannot write" is_stuck
    "$xworld" status --server "$url" | grep 'starting no matches'
}

start logged_server
play_and_fill 10
rm disk/filler
eventually "the server recovers" status_has '"refusing":null'
wait "$bots"
! grep ' x ' report | grep -v 'could not join' || fail "$(cat report)"
bots_play_without_errors
echo "ok: a server recovers when space is freed"

play_and_fill 12
kill -9 "$server"
wait "$server" 2>/dev/null || true
server=
run_again=("$xworld" run --data disk/data --free-disk-mib 0 --listen "${url#http://}")
fill
status=0
timeout 30 "${run_again[@]}" >/dev/null 2>refusal || status=$?
[ "$status" = 1 ] && grep -Ei 'space|full|disk' refusal || fail "exit $status: $(cat refusal)"
rm disk/filler
start "${run_again[@]}" 2>restart.log
wait "$bots"
grep -q 'restoring matches' restart.log || fail "nothing was restored: $(cat restart.log)"
! grep -E 'damaged|aborted' restart.log || fail "the full disk cost a match"
! grep ' x ' report | grep -v 'could not join' || fail "$(cat report)"
bots_play_without_errors
echo "ok: a server that is killed on a full disk loses nothing"
