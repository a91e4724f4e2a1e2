/* Threads share one immutable search tree. Each derives versions of its own from it, by copying the
 * path to every key that it adds, as a functional language would. No loop here polls for the
 * collector, and no thread takes a lock.
 *
 * With ON_LIBGC defined, the same program runs on libgc, for `make run` to compare. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef ON_LIBGC
#include "on_libgc.h"
#else
#include <tenure/tenure.h>
#define COLLECTOR "Tenure"
#endif

enum {
    THREADS = 2,
    SHARED_KEYS = 2000,
    VERSIONS = 20000,
    KEYS_PER_VERSION = 100
};

typedef struct tree {
    const struct tree *less, *more;
    uint64_t key;
} tree;

static tnr_kind tree_kind;
static const tree *shared; /* a static variable is a root once it is registered */

static void check(tnr_status status)
{
    if (status != TNR_OK) {
        fprintf(stderr, "%s\n", tnr_error_message());
        exit(1);
    }
}

static uint64_t next_key(uint64_t key)
{
    return key * 6364136223846793005U + 1442695040888963407U;
}

static const tree *with_key(tnr_thread *self, const tree *t, uint64_t key)
{
    if (!t)
        return TNR_NEW(self, tree_kind, tree, NULL, NULL, key);
    if (key < t->key)
        return TNR_NEW(self, tree_kind, tree, with_key(self, t->less, key), t->more, t->key);
    return TNR_NEW(self, tree_kind, tree, t->less, with_key(self, t->more, key), t->key);
}

/* Returns a tree of the least key of every hundredth version. */
static void *derive_versions(tnr_thread *self, void *seed)
{
    const tree *least_keys = NULL;
    for (int version = 0; version < VERSIONS; version++) {
        const tree *t = shared;
        uint64_t key = (uintptr_t)seed + (uint64_t)version / 100;
        for (int i = 0; i < KEYS_PER_VERSION; i++)
            t = with_key(self, t, key = next_key(key));
        while (t->less)
            t = t->less;
        if (version % 100 == 0)
            least_keys = with_key(self, least_keys, t->key);
    }
    return (void *)least_keys;
}

static uint64_t sum_keys(const tree *t)
{
    return t ? t->key + sum_keys(t->less) + sum_keys(t->more) : 0;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(void)
{
    double start = seconds();
    tnr_thread *self, *threads[THREADS];
    check(tnr_start(NULL, &self));
    tree_kind = TNR_KIND(tree, less, more);
    check(tnr_add_roots(self, &shared, sizeof(const tree *), TNR_POINTER));
    for (uint64_t i = 0, key = 0; i < SHARED_KEYS; i++)
        shared = with_key(self, shared, key = next_key(key));

    for (uintptr_t i = 0; i < THREADS; i++)
        check(tnr_thread_spawn(self, NULL, derive_versions, (void *)(1000 * (i + 1)), &threads[i]));
    uint64_t checksum = 0;
    for (int i = 0; i < THREADS; i++) {
        void *least_keys;
        check(tnr_thread_join(self, threads[i], TNR_FOREVER, &least_keys));
        checksum += sum_keys(least_keys);
    }
    printf("%-6s  %d threads  %.2f s  checksum %016llx\n", COLLECTOR, THREADS, seconds() - start,
           (unsigned long long)checksum);
    return 0;
}
