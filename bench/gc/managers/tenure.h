/* Tenure, on default settings. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include <tenure/tenure.h>

#include "../dynamic.h"

typedef tnr_thread mutator;
typedef tnr_kind kind;

#define MANUAL false
#define KIND TNR_KIND
#define ARRAY_KIND(type, tail, slot, ...) TNR_ARRAY_KIND(type, tail, TNR_##slot, __VA_ARGS__)
#define NEW TNR_NEW
#define NEW_ARRAY TNR_NEW_ARRAY
#define keep_alive tnr_keep_alive
#define STORE TNR_STORE

static inline void release(mutator *m, void *unused)
{
    (void)m, (void)unused;
}

static inline kind dynamic_kind(void)
{
    static const tnr_field slot = {0, sizeof(value), TNR_VALUE};
    static const tnr_layout layouts[TYPE_COUNT] = {
        [TYPE_STRING] = {.size = sizeof(object), .element_size = 1},
        [TYPE_FLOAT] = {.size = sizeof(object) + sizeof(double)},
        [TYPE_VECTOR] = {sizeof(object), NULL, 0, sizeof(value), &slot, 1},
    };
    return tnr_kind_define(&(tnr_kind_spec){
        .name = "object",
        .alignment = _Alignof(object),
        .mobility = TNR_MOVES,
        .header = {.bits = TYPE_BITS, .layouts = layouts, .layout_count = TYPE_COUNT},
    });
}

static inline object *dynamic_new(mutator *m, kind k, object_type type, size_t bytes)
{
    (void)type;
    return tnr_alloc_sized(m, k, bytes);
}

static inline void require(tnr_status status)
{
    if (status != TNR_OK) {
        fprintf(stderr, "%s\n", tnr_error_message());
        exit(1);
    }
}

static inline mutator *manager_start(void)
{
    tnr_thread *self;
    require(tnr_start(&(tnr_options){.tagging = tnr_low_tags(1, 1U << REFERENCE_TAG)}, &self));
    return self;
}

static inline void *run_job(tnr_thread *self, void *job)
{
    (*(void (**)(mutator *))job)(self);
    return NULL;
}

static inline void manager_run(mutator *m, void (*job)(mutator *), size_t threads)
{
    tnr_thread *others[threads];
    for (size_t i = 1; i < threads; i++)
        require(tnr_thread_spawn(m, NULL, run_job, &job, &others[i]));
    job(m);
    for (size_t i = 1; i < threads; i++)
        require(tnr_thread_join(m, others[i], TNR_FOREVER, NULL));
}

static inline void manager_report(void)
{
    printf("max_pause_ms %.3f\n", (double)tnr_get_statistics().max_pause_ns / 1e6);
}
