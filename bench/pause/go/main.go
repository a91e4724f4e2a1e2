// The workload of ../ring.c.
package main

import (
	"fmt"
	"runtime"
	"time"
)

const (
	live        = 200000
	pushes      = 2000000
	messageSize = 1024
)

func main() {
	ring := make([]*[messageSize]byte, live)
	var worst time.Duration
	start := time.Now()
	last := time.Since(start)
	for i := 0; i < pushes; i++ {
		pushed := new([messageSize]byte)
		pushed[0] = byte(i)
		for filled := 1; filled < messageSize; filled *= 2 {
			copy(pushed[filled:], pushed[:filled])
		}
		ring[i%live] = pushed
		now := time.Since(start)
		if now-last > worst {
			worst = now - last
		}
		last = now
	}
	var sum uint64
	for i, message := range ring {
		sum += uint64(message[1+i%(messageSize-1)])
	}
	fmt.Printf("max_pause_ms %.3f\nchecksum %d\nversion %s\n",
		float64(worst)/float64(time.Millisecond), sum, runtime.Version())
}
