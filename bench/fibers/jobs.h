/* The sizes of the jobs, which go/main.go repeats. Each program takes a job's name and a number of
 * workers, and prints `ns N`, the time of one operation, unless the job has another figure. */
#pragma once

enum {
    OPERATIONS = 2000000,
    BATCH = 1000, /* fibers that are alive at once */
    BUFFER = 128, /* values in a buffered channel */
    TREE_FANOUT = 10,
    TREE_LEAVES = 1000000,
    CHUNK_STEPS = 20000, /* of arithmetic, in each piece of parallel work */
    CHUNKS = 20000,
    SPINNERS = 4,
    NAPS = 1000,
    PARKED = 1000000
};
