// The collector workloads in Go. Each file builds the same objects as the C file of its name, which
// describes the workload, and arrives at the same checksum.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"strconv"
)

var workloads = map[string]func() uint64{
	"binary-trees": binaryTrees,
	"gcbench":      gcbench,
	"live-tree":    liveTree,
	"churn":        churn,
	"splay":        splayTree,
	"strings":      stringTables,
	"dynamic":      dynamic,
}

// lehmer is the generator of workload.h.
type lehmer uint32

func (state *lehmer) next() uint32 {
	*state = lehmer(uint64(*state) * 48271 % 2147483647)
	return uint32(*state)
}

// maxPauseMs gives the lower edge of the histogram bucket that holds the longest stop of the world.
// The exact figures in runtime.MemStats cover only the last 256 collections.
func maxPauseMs() float64 {
	samples := []metrics.Sample{{Name: "/gc/pauses:seconds"}}
	metrics.Read(samples)
	pauses := samples[0].Value.Float64Histogram()
	for i := len(pauses.Counts) - 1; i > 0; i-- {
		if pauses.Counts[i] > 0 {
			return pauses.Buckets[i] * 1e3
		}
	}
	return 0
}

func usage() {
	fmt.Fprintf(os.Stderr, "usage: %s WORKLOAD THREADS\n", os.Args[0])
	os.Exit(2)
}

func main() {
	if len(os.Args) != 3 {
		usage()
	}
	job := workloads[os.Args[1]]
	threads, err := strconv.Atoi(os.Args[2])
	if job == nil || err != nil || threads < 1 {
		usage()
	}
	results := make(chan uint64)
	for i := 0; i < threads; i++ {
		go func() { results <- job() }()
	}
	var checksum uint64
	for i := 0; i < threads; i++ {
		checksum += <-results
	}
	fmt.Printf("checksum %d\nmax_pause_ms %.3f\n", checksum, maxPauseMs())
	fmt.Println("version", runtime.Version())
}
