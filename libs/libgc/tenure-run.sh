#!/bin/sh
# Runs a program that links libgc on Tenure instead.
set -eu

usage() {
    cat <<END
usage: tenure-run [--stats] [--] PROGRAM [ARGUMENT...]

Runs PROGRAM, and whatever it starts, with Tenure in the place of libgc.so.1.

  --stats  as each of them exits, print a summary of the collector's work to stderr
END
}

fail() {
    printf 'tenure-run: %s\n' "$2" >&2
    exit "$1"
}

while [ $# -gt 0 ]; do
    case $1 in
    --stats) export TENURE_SUMMARY=1 ;;
    -h | --help) usage && exit ;;
    --) shift && break ;;
    -*) fail 125 "$1 is not an option; see --help" ;;
    *) break ;;
    esac
    shift
done
[ $# -gt 0 ] || { usage >&2 && exit 125; }

folder=$(readlink -m -- "$(readlink -f -- "$0")/../@library_folder@")
[ -f "$folder/libgc.so.1" ] || fail 125 "$folder/libgc.so.1 is missing"
case $folder in
*[:\;]*) fail 125 "the loader cannot search $folder, whose name has a colon or a semicolon" ;;
esac
program=$(command -v -- "$1") || fail 127 "$1 was not found"
if [ -d "$program" ] || { [ -f "$program" ] && [ ! -x "$program" ]; }; then
    fail 126 "$1 is not a program that can be run"
fi

export LD_LIBRARY_PATH="$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "$@"
