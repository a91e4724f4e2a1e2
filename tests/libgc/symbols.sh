#!/bin/sh
# Checks that our libgc exports what the system's does, in the same form, and nothing else.
#
# usage: symbols.sh SYSTEMS OURS
set -eu

exports() {
    nm -D -P --defined-only "$1" | awk '{ print $1, $2 == "T" ? "function" : "data of " $4 }' | sort
}

expected=$(mktemp)
trap 'rm "$expected"' EXIT
# No header declares these.
exports "$1" | grep '^GC_' | grep -v -e '^GC_arrays ' -e 'objfreelist_ptr ' >"$expected"
[ "$(wc -l <"$expected")" -gt 250 ]
exports "$2" | diff "$expected" -
