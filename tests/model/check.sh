#!/bin/sh
# Checks a SPIN model, and then that each of its FAULT_ macros makes the check fail.
# With a second argument, "thorough", it checks the larger form of the model instead.
set -eu
model=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Prints the number of errors. The first argument is the compiler's optimisation.
errors() {
    optimisation=$1
    shift
    spin "$@" -a "$model" >spin.log
    cc "$optimisation" -w -DSAFETY -DNOREDUCE -DCOLLAPSE -o pan pan.c
    ./pan -n -m1000000 -w24 >pan.log
    if grep -qE 'too small|out of memory' pan.log; then
        echo "an incomplete search"
    else
        sed -n 's/.*errors: //p' pan.log
    fi
}

if [ "${2:-}" = thorough ]; then
    found=$(errors -O2 -DTHOROUGH)
else
    found=$(errors -O0)
fi
grep 'states, stored' pan.log
if [ "$found" != 0 ]; then
    cat pan.log
    exit 1
fi
[ "${2:-}" != thorough ] || exit 0
grep -o 'FAULT_[A-Z][A-Z_]*' "$model" | sort -u | while read -r fault; do
    if [ "$(errors -O0 "-D$fault")" != 1 ]; then
        echo "$fault was not found"
        exit 1
    fi
    echo "$fault: $(sed -n 's/^pan:1: //p' pan.log)"
done
