/* The settings that libgc does not export as variables. */
#pragma once

#include "interface.h"

enum {
    DEFAULT_DIVISOR = 3
};

typedef struct {
    GC_stop_func stop_func;
    GC_start_callback_proc start_callback;
    GC_on_collection_event_proc on_collection_event;
    GC_on_thread_event_proc on_thread_event;
    GC_toggleref_func toggleref_func;
    GC_await_finalize_proc await_finalize_proc;
    GC_word allocd_bytes_per_finalizer;
    size_t min_bytes_allocd;
    int disable_automatic_collection, force_unmap_on_gcollect, pages_executable;
    int suspend_signal, thr_restart_signal;
    unsigned markers;

    /* These are only kept for their getters. */
    int rate, max_prior_attempts, manual_vdb_allowed;
    unsigned long time_limit_nanoseconds;
} client_settings;

extern client_settings layer_settings;
