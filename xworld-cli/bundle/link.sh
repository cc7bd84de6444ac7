#!/bin/sh
# Links everything that `xworld` embeds into this folder. Run it after adding a template, or an
# entry at the top of one.
#
# `cargo package` takes nothing from outside a crate and leaves out any folder with a Cargo.toml,
# but it follows links. So each entry gets its own link, and a manifest is named Cargo.toml.in.
set -eu
cd "$(dirname "$0")"
rm -rf LICENSE rustfmt.toml templates xworld-shared
ln -s ../../LICENSE ../../rustfmt.toml .

git -C ../.. ls-files --cached --others --exclude-standard templates xworld-shared |
    grep -oE '^(templates/[^/]+/[^./][^/]*|xworld-shared/(Cargo\.toml|README\.md|src|xworld\.d\.ts))' |
    sort -u |
    while read -r entry; do
        mkdir -p "$(dirname "$entry")"
        up=$(dirname "$entry" | sed 's|[^/][^/]*|..|g')
        ln -s "../../$up/$entry" "$(echo "$entry" | sed 's|Cargo\.toml$|&.in|')"
    done
