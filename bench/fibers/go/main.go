// The jobs of ../tenure.c, with goroutines.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sort"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	operations = 2000000
	batch      = 1000
	buffer     = 128
	treeFanout = 10
	treeLeaves = 1000000
	chunkSteps = 20000
	chunks     = 20000
	spinners   = 4
	naps       = 1000
	parked     = 1000000
)

func spawnBatches(size int) int {
	var group sync.WaitGroup
	done := group.Done
	for i := 0; i < operations/size; i++ {
		group.Add(size)
		for j := 0; j < size; j++ {
			go done()
		}
		group.Wait()
	}
	return operations
}

func runCrowd(count int, function func(index int)) {
	var group sync.WaitGroup
	group.Add(count)
	for i := 0; i < count; i++ {
		go func(index int) {
			function(index)
			group.Done()
		}(i)
	}
	group.Wait()
}

func countLeaves(leaves int) (sum int) {
	if leaves == 1 {
		return 1
	}
	var counts [treeFanout]int
	runCrowd(treeFanout, func(i int) { counts[i] = countLeaves(leaves / treeFanout) })
	for _, count := range counts {
		sum += count
	}
	return sum
}

func yieldAmong(count int) int {
	runCrowd(count, func(int) {
		for i := 0; i < 4*operations/count; i++ {
			runtime.Gosched()
		}
	})
	return 4 * operations
}

func roundTrip() int {
	there, back := make(chan int), make(chan int)
	go func() {
		for value := range there {
			back <- value
		}
	}()
	for i := 0; i < operations; i++ {
		there <- i
		<-back
	}
	return operations
}

func produce(capacity, count int) chan uint {
	channel := make(chan uint, capacity)
	go func() {
		for i := 0; i < count; i++ {
			channel <- uint(i)
		}
		close(channel)
	}()
	return channel
}

func buffered() int {
	for range produce(buffer, operations) {
	}
	return operations
}

func selectOfTwo() int {
	for a, b := produce(0, operations), produce(0, operations); a != nil || b != nil; {
		select {
		case _, open := <-a:
			if !open {
				a = nil
			}
		case _, open := <-b:
			if !open {
				b = nil
			}
		}
	}
	return 2 * operations
}

var sums [spinners]uint

func workPool() int {
	jobs := produce(0, chunks)
	runCrowd(spinners, func(index int) {
		for x := range jobs {
			for i := 0; i < chunkSteps; i++ {
				x = (x^x>>7)*31 + 1
			}
			sums[index] += x
		}
	})
	return chunks
}

func blockingCall() int {
	for i := 0; i < operations; i++ {
		syscall.Syscall(syscall.SYS_GETPPID, 0, 0, 0)
	}
	return operations
}

func wake() int {
	for i := 0; i < spinners; i++ {
		go func() {
			for {
			}
		}()
	}
	// A fifth as many, since each takes tens of milliseconds.
	lateness := make([]float64, naps/5)
	for i := range lateness {
		begun := time.Now()
		time.Sleep(time.Millisecond)
		lateness[i] = time.Since(begun).Seconds()*1000 - 1
	}
	sort.Float64s(lateness)
	fmt.Printf("late_p99_ms %.3f\nlate_p50_ms %.3f\n", lateness[len(lateness)*99/100], lateness[len(lateness)/2])
	return len(lateness)
}

// Resident memory and page tables.
func kilobytesUsed() (total int) {
	status, _ := os.ReadFile("/proc/self/status")
	for _, line := range strings.Split(string(status), "\n") {
		if strings.HasPrefix(line, "VmRSS:") || strings.HasPrefix(line, "VmPTE:") {
			size, _ := strconv.Atoi(strings.Fields(line)[1])
			total += size
		}
	}
	return total
}

func park() int {
	channel, before := make(chan int), kilobytesUsed()
	var arrivals sync.WaitGroup
	arrivals.Add(parked)
	wait := func() {
		arrivals.Done()
		<-channel
	}
	for i := 0; i < parked; i++ {
		go wait()
	}
	arrivals.Wait()
	fmt.Println("bytes_each", (kilobytesUsed()-before)*1024/parked)
	return parked
}

func main() {
	workers, _ := strconv.Atoi(os.Args[2])
	runtime.GOMAXPROCS(workers)
	job := map[string]func() int{
		"spawn":      func() int { return spawnBatches(1) },
		"spawn-1000": func() int { return spawnBatches(batch) },
		"tree":       func() int { return countLeaves(treeLeaves) },
		"yield":      func() int { return yieldAmong(2 * workers) },
		"yield-1000": func() int { return yieldAmong(batch) },
		"round-trip": roundTrip,
		"buffered":   buffered,
		"select":     selectOfTwo,
		"pool":       workPool,
		"blocking":   blockingCall,
		"wake":       wake,
		"parked":     park,
	}[os.Args[1]]
	begun := time.Now()
	count := job()
	fmt.Printf("ns %.3f\nversion %s\n", float64(time.Since(begun))/float64(count), runtime.Version())
}
