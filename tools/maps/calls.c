/* A function can collect if it has a marked call, if it is one of the runtime's that collect or
 * wait, or if it calls such a function. Nothing is known of other libraries, or of indirect calls.
 */
#include <stdio.h>
#include <string.h>

#include "checks.h"

typedef struct {
    uintptr_t callee; /* its start */
    size_t caller;
} edge;

static bool is_runtimes(const char *name)
{
    return name && strncmp(name, "tnr_", 4) == 0;
}

/* Those that the headers mark as collecting, waiting, blocking or unwinding, or that call a body.
 * The slow paths of the barrier and of sections are left out: a stop can come anywhere in any case.
 */
static bool runtime_collects(const char *name)
{
    static const char *const beginnings[] = {
        "accept",         "add_foreign", "alloc",           "call_",
        "catch",          "channel_new", "channel_receive", "channel_send",
        "claim",          "collect",     "condvar_wait",    "connect",
        "ephemeron_new",  "fiber_spawn", "finalize",        "library_enter",
        "mutex_lock",     "protect",     "raise",           "read",
        "run_",           "rwlock_read", "rwlock_write",    "select",
        "semaphore_wait", "signal_wait", "sleep",           "spinlock_lock",
        "system_enter",   "thread_join", "thread_spawn",    "try",
        "wait_",          "weak_new",    "weak_queue_new",  "with_",
        "write",          "yield"};
    for (size_t i = 0; is_runtimes(name) && i < sizeof beginnings / sizeof *beginnings; i++)
        if (strncmp(name + 4, beginnings[i], strlen(beginnings[i])) == 0)
            return true;
    return false;
}

static bool has_markers(const binary *b, const function *f)
{
    return COUNT_BELOW(b->module.markers, f->start) < COUNT_BELOW(b->module.markers, f->end);
}

/* A call from one of the binary's exported functions to another goes through an import. */
static const function *callee_of(const binary *b, const call *c)
{
    if (is_runtimes(c->name))
        return NULL;
    return function_at(b,
                       c->name && !symbol_at(c->target) ? address_of_symbol(c->name) : c->target);
}

static bool *find_collectors(const binary *b)
{
    bool *collects = calloc(b->functions.count + 1, sizeof *collects);
    need_memory(collects);
    LIST(edge) edges = {0};
    LIST(size_t) found = {0};
    for (size_t i = 0; i < b->functions.count; i++) {
        const function *f = &b->functions.items[i];
        collects[i] = has_markers(b, f);
        FOR_EACH_ITEM (c, f->calls) {
            const function *callee = callee_of(b, c);
            collects[i] |= runtime_collects(c->name);
            need_memory(!callee || APPEND(edges, (edge){callee->start, i}));
        }
        need_memory(!collects[i] || APPEND(found, i));
    }
    SORT(edges);
    for (size_t next = 0; next < found.count; next++) {
        uintptr_t callee = b->functions.items[found.items[next]].start;
        for (size_t i = COUNT_BELOW(edges, callee);
             i < edges.count && edges.items[i].callee == callee; i++) {
            need_memory(collects[edges.items[i].caller] || APPEND(found, edges.items[i].caller));
            collects[edges.items[i].caller] = true;
        }
    }
    free(edges.items);
    free(found.items);
    return collects;
}

void check_calls(const binary *b, findings *found)
{
    bool *collects = find_collectors(b);
    FOR_EACH_ITEM (f, b->functions) {
        FOR_EACH_ITEM (c, f->calls) {
            /* After a jump the frame is gone, or it is the same function. */
            if (c->is_jump || !has_markers(b, f))
                continue;
            const function *callee = callee_of(b, c);
            if (!runtime_collects(c->name) && !(callee && collects[callee - b->functions.items]))
                continue;
            print_place(c->next);
            printf(": error: a plain call to %s, which can collect; use TNR_CALL, TNR_ALLOC or "
                   "TNR_MAKE\n",
                   c->name ? c->name : "a function");
            found->errors++;
        }
    }
    free(collects);
}
