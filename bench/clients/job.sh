#!/bin/sh
# A job for each of eight programs that link libgc. The tests and the benchmarks share them.
#
# usage: job.sh prepare|run CLIENT SIZE, in a folder for what is prepared. SIZE is from 1 to 10.
set -eu
here=$(dirname "$0")
size=$3

case $1/$2 in
prepare/neko) nekoc -o . "$here/neko.neko" ;;
prepare/w3m) awk -v size="$size" -f "$here/w3m.awk" >report.html ;;
prepare/*) ;;
run/guile) exec guile-3.0 --no-auto-compile "$here/guile.scm" "$size" ;;
run/ecl) exec ecl --norc --shell "$here/ecl.lisp" "$size" ;;
run/crystal) exec crystal tool hierarchy --no-color -e Ledger "$here/crystal.cr" ;;
run/neko) exec neko neko.n "$size" ;;
run/nix) exec nix-instantiate --store dummy:// --eval --strict --arg size "$size" "$here/nix.nix" ;;
run/w3m) HOME=$PWD exec w3m -dump -cols 100 report.html ;;
run/poke) SIZE=$size exec poke -q --quiet -L "$here/poke.pk" ;;
run/asymptote) ASYMPTOTE_HOME=$PWD exec asy -noV -u "size=$size" "$here/asymptote.asy" ;;
*) echo "job.sh: cannot $1 $2" >&2 && exit 2 ;;
esac
