#!/bin/sh
# Checks that a program which links libgc prints the same on Tenure: on default settings, with many
# minor collections, and under stress.
#
# usage: clients.sh TENURE_RUN CLIENT
set -eu
run=$1
client=$2
programs=$(dirname "$0")/programs
job=$(dirname "$0")/../../bench/clients/job.sh

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export CRYSTAL_CACHE_DIR="$folder"

compare() {
    "$@" >expected
    [ -s expected ]
    for setting in TENURE_STRESS= TENURE_NURSERY=512K TENURE_STRESS=$stress; do
        echo "$setting $*"
        env "$setting" "$run" --stats "$@" >actual 2>errors || { cat errors && exit 1; }
        cmp expected actual
        grep 'tenure: .* collections took' errors
    done
}

# Nix keeps a root where no collector looks, and lives only because its first heap is large.
case $client in
nix) stress= ;;
crystal) stress=100000 ;;
*) stress=20000 ;;
esac

"$job" prepare "$client" 1
compare "$job" run "$client" 1

case $client in
guile) compare guile-3.0 --no-auto-compile "$programs/guile.scm" ;;
ecl) compare ecl --norc --shell "$programs/ecl.lisp" ;;
neko)
    nekoc -o . "$programs/neko.neko"
    compare neko neko.n
    ;;
crystal)
    stress=5000
    "$run" crystal build -o fibers "$programs/crystal.cr"
    compare ./fibers
    "$run" crystal build -o threads -Dpreview_mt "$programs/crystal.cr"
    compare ./threads
    ;;
esac
