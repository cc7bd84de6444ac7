#!/usr/bin/env bash
# Checks each template's presentation against the types that its build declares.
set -euo pipefail
source "$(dirname "$0")/serving.sh"

check() {
    "$repository/node_modules/.bin/tsc" --allowJs --checkJs --strict --noEmit --target es2022 \
        "$repository/xworld-shared/xworld.d.ts" "dist/$1.d.ts" "$repository/templates/$1/client/main.js"
}

for template in "$repository"/templates/*; do
    (cd "$template" && CARGO_TARGET_DIR=$target/tmp/game-target "$xworld" build --version 1 --out "$work/dist")
    check "$(basename "$template")"
done

sed -i 's/deadline_ms/ends_ms/' dist/rps.d.ts
! check rps >/dev/null || fail "a renamed field went unnoticed"
