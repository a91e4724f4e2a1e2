/* Allocating, freeing, and the size of the heap. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

#include <gc/gc_inline.h>
#include <gc/gc_mark.h>

static bool holds_only(const char *bytes, size_t size, char value)
{
    return !size || (bytes[0] == value && !memcmp(bytes, bytes + 1, size - 1));
}

static void check_sizes(void)
{
    for (int round = 0; round < 3; round++) {
        for (size_t size = 0; size < 2 * MB; size += 1 + size / 9) {
            char *object = GC_MALLOC(size), *atomic = GC_MALLOC_ATOMIC(size);
            require(object && atomic && (uintptr_t)object % 16 == 0 && GC_size(atomic) >= size);
            require(holds_only(object, size, 0) && GC_is_heap_ptr(object));
            require(GC_base(object + size - (size && !GC_get_all_interior_pointers())) == object);
            require(GC_get_kind_and_size(atomic, NULL) == GC_I_PTRFREE);
            memset(object, 0x11, size);
            memset(atomic, 0x22, size);
            if (round == 1)
                GC_FREE(object);
        }
        GC_gcollect();
    }
}

TEST(objects_of_every_size_are_cleared_and_found_from_their_ends)
{
    check_sizes();
    int local;
    require(!GC_base(&local) && !GC_is_heap_ptr(&local));
}

TEST(the_same_without_interior_pointers)
{
    GC_set_all_interior_pointers(0);
    check_sizes();
    require(GC_size(GC_MALLOC(16)) == 16);
}

TEST(freed_memory_is_used_again_without_a_collection)
{
    GC_INIT();
    GC_disable();
    for (size_t i = 0; i < 20000; i++) {
        size_t size = (size_t)24 << i % 16;
        char *object = i % 3 ? GC_MALLOC(size) : GC_MALLOC_UNCOLLECTABLE(size);
        require(!object[0] && !object[size - 1]);
        object[0] = object[size - 1] = 1;
        GC_FREE(object);
    }
    GC_FREE(NULL);
    require(GC_get_heap_size() < 16 * MB && GC_get_expl_freed_bytes_since_gc() > 100 * MB);
}

TEST(realloc_keeps_contents_and_kind_and_clears_the_rest)
{
    char *object = GC_REALLOC(NULL, 1), *atomic = GC_MALLOC_ATOMIC(1);
    size_t size = 1;
    for (object[0] = 7; size < 4 * MB; size += 1 + size / 3) {
        size_t larger = size + 1 + size / 3;
        object = GC_REALLOC(object, larger);
        atomic = GC_REALLOC(atomic, larger);
        require(holds_only(object, size, 7) && holds_only(object + size, larger - size, 0));
        memset(object, 7, larger);
    }
    object = GC_REALLOC(GC_REALLOC(object, size - 100), size);
    require(holds_only(object, size - 100, 7) && holds_only(object + size - 100, 100, 0));
    require(GC_get_kind_and_size(atomic, NULL) == GC_I_PTRFREE && !GC_REALLOC(object, 0));
    require(!strcmp(GC_strndup("tenure", 3), "ten") && !strcmp(GC_strdup(""), "") &&
            !GC_strdup(NULL));
}

TEST(memalign_aligns)
{
    for (size_t alignment = 8; alignment <= 4096; alignment *= 2) {
        for (size_t size = 1; size < MB; size = size * 3 + 1) {
            void *object;
            require(!GC_posix_memalign(&object, alignment, size) &&
                    (uintptr_t)object % alignment == 0);
            require((char *)GC_base(object) + GC_size(GC_base(object)) > (char *)object + size);
        }
    }
    void *unused;
    require(GC_posix_memalign(&unused, 24, 1) == EINVAL);
}

static GC_hidden_pointer holders[MANY];

static void make_uncollectable_holders(void)
{
    for (long i = 0; i < MANY; i++) {
        node *holder = GC_MALLOC_UNCOLLECTABLE(i % 100 ? sizeof *holder : MB);
        holder->next = new_watched(i);
        holders[i] = GC_HIDE_POINTER(holder);
    }
}

static void check_and_free_holders(void)
{
    for (long i = 0; i < MANY; i++) {
        node *holder = GC_REVEAL_POINTER(holders[i]);
        require(holder->next->value == i);
        GC_FREE(holder);
    }
}

TEST(an_uncollectable_object_is_a_root_until_it_is_freed)
{
    elsewhere(make_uncollectable_holders);
    make_garbage(50 * MB);
    collect();
    require(!deaths && GC_get_non_gc_bytes() > 10 * KB);
    elsewhere(check_and_free_holders);
    collect();
    require(deaths > MOST);
}

TEST(lists_of_cells_are_cleared_distinct_and_kept)
{
    GC_set_all_interior_pointers(0);
    GC_INIT();
    static void *lists[GC_TINY_FREELISTS];
    node *list = NULL, *spare = NULL;
    long length = 0;
    for (; length < 500000 || GC_get_gc_no() < 3; length++) {
        node *n = spare ? spare : GC_malloc_many(sizeof *n), *dropped;
        require(!n->value);
        spare = GC_NEXT(n);
        GC_CONS(dropped, list, -1, lists);
        *n = (node){dropped->next, length};
        GC_CONS(dropped, NULL, -1, lists);
        list = n;
    }
    require(is_list(list, length));
}

static size_t refused;

static void *note_refusal(size_t size)
{
    refused = size;
    return NULL;
}

static void exhaust(void)
{
    void **list = NULL;
    for (void **longer; (longer = GC_MALLOC(KB)); list = longer)
        *longer = list;
    require(refused >= KB && GC_get_heap_size() > 8 * MB && GC_get_heap_size() <= 16 * MB);
    GC_set_max_heap_size(64 * MB);
    require(GC_MALLOC(8 * MB));
    GC_reachable_here(list);
}

TEST(running_out_calls_the_clients_function_and_the_limit_can_be_raised)
{
    GC_set_max_heap_size(16 * MB);
    GC_INIT();
    GC_set_oom_fn(note_refusal);
    require(strstr(stderr_of(exhaust), "Out of Memory"));
    GC_set_warn_proc(GC_ignore_warn_proc);
    static volatile size_t huge[] = {SIZE_MAX, SIZE_MAX - 16, PTRDIFF_MAX, SIZE_MAX / 4};
    for (size_t i = 0; i < COUNT_OF(huge); i++)
        require(!GC_MALLOC(huge[i]) && !GC_MALLOC_ATOMIC(huge[i]) && !GC_memalign(64, huge[i]));
}

static void check_no_collection_within(size_t bytes)
{
    GC_word before = GC_get_gc_no();
    size_t total = GC_get_total_bytes();
    require(GC_get_heap_size() >= bytes);
    make_garbage(bytes / 3); /* a node takes twice its size */
    require(GC_get_gc_no() == before && GC_get_total_bytes() > total + bytes / 3);
    make_garbage(bytes);
    require(GC_get_gc_no() > before);
}

TEST(nothing_is_collected_before_an_expansion_is_used)
{
    GC_INIT();
    require(GC_expand_hp(64 * MB));
    check_no_collection_within(64 * MB);
}

TEST(a_variable_sets_the_first_size)
{
    setenv("GC_INITIAL_HEAP_SIZE", "48M", true);
    GC_INIT();
    check_no_collection_within(48 * MB);
}

static int refuse(void)
{
    return true;
}

TEST(collection_can_be_disabled_and_refused)
{
    GC_INIT();
    GC_word before = GC_get_gc_no();
    GC_disable();
    GC_disable();
    GC_enable();
    make_garbage(20 * MB);
    GC_gcollect();
    require(GC_is_disabled() && GC_get_gc_no() == before);
    GC_enable();
    require(!GC_try_to_collect(refuse) && GC_get_gc_no() == before);
    GC_gcollect_and_unmap();
    struct GC_prof_stats_s statistics;
    require(GC_get_prof_stats(&statistics, sizeof statistics) == sizeof statistics);
    require(statistics.gc_no == before + 1 && statistics.allocd_bytes_before_gc > 20 * MB);
}

TEST(the_heap_stays_in_proportion_to_what_lives)
{
    node *kept = make_list(300000);
    make_garbage(300 * MB);
    require(is_list(kept, 300000) && GC_get_heap_size() < 40 * MB);
}

static void start(void)
{
    GC_INIT();
}

TEST(no_variable_makes_the_collector_expect_a_barrier)
{
    setenv("TENURE_NO_BARRIER", "0", true);
    setenv("TENURE_NURSERY", "256K", true);
    node *old = make_list(2);
    collect();
    old->next = make_list(1);
    make_garbage_for(2);
    require(is_list(old, 2));
}

TEST(a_bad_variable_is_named_and_ignored)
{
    setenv("GC_MAXIMUM_HEAP_SIZE", "lots", true);
    require(strstr(stderr_of(start), "GC_MAXIMUM_HEAP_SIZE") && GC_MALLOC(MB));
}

RUN_TESTS(ON_TENURE(no_variable_makes_the_collector_expect_a_barrier),
          ON_BOTH(objects_of_every_size_are_cleared_and_found_from_their_ends),
          ON_BOTH(the_same_without_interior_pointers),
          ON_BOTH(freed_memory_is_used_again_without_a_collection),
          ON_BOTH(realloc_keeps_contents_and_kind_and_clears_the_rest), ON_BOTH(memalign_aligns),
          ON_BOTH(an_uncollectable_object_is_a_root_until_it_is_freed),
          ON_BOTH(lists_of_cells_are_cleared_distinct_and_kept),
          ON_BOTH(running_out_calls_the_clients_function_and_the_limit_can_be_raised),
          ON_BOTH(nothing_is_collected_before_an_expansion_is_used),
          ON_BOTH(a_variable_sets_the_first_size), ON_BOTH(collection_can_be_disabled_and_refused),
          ON_BOTH(the_heap_stays_in_proportion_to_what_lives),
          ON_TENURE(a_bad_variable_is_named_and_ignored))
