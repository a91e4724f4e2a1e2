/* Builds 1 GB of objects, drops all but one in a hundred, goes idle, and reports how long resident
 * memory takes to fall below 64 MB. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tenure/tenure.h>

enum {
    GOAL_MB = 64,
    PATIENCE_SECONDS = 30
};

typedef struct node {
    struct node *next;
    long a, b;
    struct node *other;
} node;

static double resident_mb(void)
{
    char line[128];
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(line, sizeof line, file))
        exit(1);
    fclose(file);
    return strtod(strchr(line, ' '), NULL) * getpagesize() / (1 << 20);
}

static node *list;

static __attribute__((noinline)) void build_and_thin(tnr_thread *self)
{
    tnr_kind kind = TNR_KIND(node, next, other);
    for (long i = 0; i < (1L << 30) / (long)sizeof(node); i++)
        list = TNR_NEW(self, kind, node, list, i, 0, NULL);
    for (node *n = list; n; n = n->next)
        for (int skipped = 0; skipped < 99 && n->next; skipped++)
            TNR_STORE(self, n->next, n->next->next);
}

int main(void)
{
    tnr_thread *self;
    if (tnr_start(NULL, &self) != TNR_OK ||
        tnr_add_roots(self, &list, sizeof(node *), TNR_POINTER) != TNR_OK)
        return 1;
    build_and_thin(self);
    uint64_t start = tnr_now();
    while (resident_mb() >= GOAL_MB && tnr_now() < start + PATIENCE_SECONDS * TNR_SECOND)
        tnr_sleep_until(self, tnr_after(10 * TNR_MILLISECOND));
    printf("seconds %.3f\nrss_mb %.1f\n", (double)(tnr_now() - start) / 1e9, resident_mb());
    printf("max_pause_ms %.3f\n", (double)tnr_get_statistics().max_pause_ns / 1e6);
    return 0;
}
