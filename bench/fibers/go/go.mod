module fibers

go 1.19
