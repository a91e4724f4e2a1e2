#!/bin/bash
# load.sh CONNECTIONS SERVER [ARGUMENT...]: starts a server that prints its address on loopback, puts
# it under wrk for five seconds, and reports.
set -euo pipefail
connections=$1
shift
exec 3< <(exec "$@")
server=$!
trap 'kill "$server"' EXIT
read -r url <&3
[[ $url == http://127.0.0.1:* ]]

wrk --threads 1 --connections "$connections" --duration 5s --latency \
    --header 'Accept: text/plain' --header 'User-Agent: wrk' "${url}some/path" | awk '
    /Socket errors|Non-2xx/ { print > "/dev/stderr"; exit 1 }
    $1 == "99%" { print "p99_ms", $2 * ($2 ~ /us$/ ? 0.001 : $2 ~ /ms$/ ? 1 : 1000) }
    $1 == "Requests/sec:" { print "us", 1e6 / $2; print "requests_per_s", $2 }'
awk '$1 == "VmHWM:" { print "rss_mb", $2 / 1024 }' "/proc/$server/status"
