module tenure/bench/gc

go 1.19
