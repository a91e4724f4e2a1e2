/* What counts as a reference: roots, displacements, descriptors and mark procedures. */
#include <stdlib.h>
#include <string.h>

#include "support.h"

#include <gc/gc_gcj.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>

static char *statics[MANY];
static char **places = statics;
static size_t offset;

static void fill_places(void)
{
    for (long i = 0; i < MANY; i++)
        places[i] = (char *)new_watched(i) + offset;
}

static void check_places(void)
{
    for (long i = 0; i < MANY; i++)
        require(((node *)(places[i] - offset))->value == i);
}

/* Puts references in the places, and returns whether they keep their objects. */
static bool keeps(char **where, size_t displacement)
{
    places = where;
    offset = displacement;
    collect();
    deaths = 0;
    elsewhere(fill_places);
    collect();
    bool kept = !deaths;
    require(kept || deaths > MOST);
    if (kept)
        elsewhere(check_places);
    memset(where, 0, sizeof statics);
    return kept;
}

TEST(static_data_is_a_root_and_so_is_a_pointer_past_the_end)
{
    require(keeps(statics, 0) && keeps(statics, 5) && keeps(statics, sizeof(node)));
    require(!keeps(GC_MALLOC_ATOMIC(sizeof statics), 0) && !keeps(malloc(sizeof statics), 0));
}

TEST(without_interior_pointers_only_registered_displacements_and_stacks_count)
{
    GC_set_all_interior_pointers(0);
    GC_INIT();
    GC_register_displacement(1);
    char **in_heap = GC_MALLOC(sizeof statics);
    require(keeps(statics, 1) && keeps(in_heap, 1) && !keeps(statics, 8) && !keeps(in_heap, 8));
    char *on_stack[MANY];
    require(keeps(on_stack, 8));
}

TEST(roots_can_be_added_removed_and_excluded)
{
    GC_INIT();
    char **added = calloc(1, sizeof statics);
    GC_add_roots(added, added + MANY);
    require(keeps(added, 0));
    GC_remove_roots(added, added + MANY);
    require(!keeps(added, 0));
    GC_exclude_static_roots(statics, statics + MANY);
    require(!keeps(statics, 0));
    free(added);
}

TEST(static_data_can_be_turned_off)
{
    GC_set_no_dls(1);
    GC_INIT();
    GC_clear_roots();
    require(!keeps(statics, 0));
}

static GC_push_other_roots_proc push_earlier;
static long starts, pushes;

static void count_start(void)
{
    require(starts++ == pushes);
}

static void push_places(void)
{
    require(++pushes == starts);
    GC_push_all_eager(places, places + MANY / 2);
    for (size_t i = MANY / 2; i < MANY; i++)
        if (places[i])
            GC_set_mark_bit(places[i]);
    push_earlier();
}

TEST(the_start_callback_and_the_pushing_of_roots_take_turns)
{
    GC_INIT();
    char **pushed = places = calloc(1, sizeof statics);
    push_earlier = GC_get_push_other_roots();
    GC_set_start_callback(count_start);
    GC_set_push_other_roots(push_places);
    GC_word before = GC_get_gc_no();
    require(keeps(pushed, 0));
    make_garbage_for(5);
    require(pushes > 4 && (GC_word)pushes == GC_get_gc_no() - before);
}

/* Each object has `words` words, and is to keep the last but not the one before. */
static void *(*allocate_holder)(void);
static size_t words;

static void fill_holders(void)
{
    for (long i = 0; i < MANY; i++) {
        node **holder = allocate_holder();
        statics[i] = (char *)holder;
        holder[words - 2] = new_watched(-2);
        holder[words - 1] = make_list(3);
    }
}

static void check_described(void *(*allocate)(void), size_t word_count)
{
    allocate_holder = allocate;
    words = word_count;
    deaths = 0;
    elsewhere(fill_holders);
    make_garbage(20 * MB);
    collect();
    require(deaths > MOST);
    for (long i = 0; i < MANY; i++)
        require(is_list(((node **)statics[i])[words - 1], 3));
}

static GC_descr descriptor;

static GC_descr describe_last_of(size_t count)
{
    GC_word bitmap[8] = {0};
    GC_set_bit(bitmap, count - 1);
    return GC_make_descriptor(bitmap, count);
}

static void *allocate_typed(void)
{
    return GC_malloc_explicitly_typed(words * sizeof(void *), descriptor);
}

static void *allocate_pairs(void)
{
    return GC_calloc_explicitly_typed(words / 2, 2 * sizeof(void *), descriptor);
}

TEST(a_typed_object_keeps_only_what_its_bitmap_says)
{
    static const size_t lengths[] = {2, 3, 29, 30, 31, 61, 62, 63, 200};
    GC_INIT();
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        descriptor = describe_last_of(lengths[i]);
        check_described(allocate_typed, lengths[i]);
    }
    descriptor = describe_last_of(2);
    check_described(allocate_pairs, 6);
    check_described(allocate_pairs, 600);
}

static int kind;
static GC_word type[2];

static void *allocate_of_kind(void)
{
    return GC_generic_malloc(words * sizeof(void *), kind);
}

static void *allocate_with_descriptor_inside(void)
{
    GC_word *object = allocate_of_kind();
    object[1] = descriptor;
    return object;
}

static void *allocate_with_type(void)
{
    return GC_gcj_malloc(words * sizeof(void *), type);
}

static struct GC_ms_entry *mark_word(GC_word *object, struct GC_ms_entry *top,
                                     struct GC_ms_entry *limit, GC_word index)
{
    return GC_MARK_AND_PUSH((void *)object[index], top, limit, NULL);
}

TEST(kinds_may_have_bitmaps_procedures_and_descriptors_in_objects_or_types)
{
    GC_INIT();
    type[1] = descriptor = describe_last_of(4);
    kind = (int)GC_new_kind(GC_new_free_list(), descriptor, false, true);
    check_described(allocate_of_kind, 4);
    kind =
        (int)GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark_word), 3U), false, true);
    check_described(allocate_of_kind, 4);
    kind = (int)GC_new_kind(GC_new_free_list(), sizeof(GC_word) | GC_DS_PER_OBJECT, false, true);
    check_described(allocate_with_descriptor_inside, 4);
    GC_init_gcj_malloc(0, (void *)(uintptr_t)mark_word);
    check_described(allocate_with_type, 4);
}

static pthread_t first_thread;

static struct GC_ms_entry *mark_outside(GC_word *object, struct GC_ms_entry *top,
                                        struct GC_ms_entry *limit, GC_word unused)
{
    (void)unused;
    require(pthread_equal(pthread_self(), first_thread));
    for (size_t i = 0; object[1] && i < 20; i++)
        top = GC_MARK_AND_PUSH(((void **)object[1])[i], top, limit, NULL);
    return top;
}

/* The holders are old and never written, so no page says that they must be traced again. */
TEST(a_procedure_may_mark_from_outside_the_heap_and_needs_no_lock_without_threads)
{
    setenv("TENURE_NURSERY", "256K", true);
    GC_INIT();
    first_thread = pthread_self();
    node *ballast = make_list(200000);
    kind = (int)GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark_outside), 0U), false,
                            true);
    for (size_t i = 0; i < MANY; i++) {
        statics[i] = GC_generic_malloc(2 * sizeof(void *), kind);
        ((void **)statics[i])[1] = calloc(20, sizeof(void *));
    }
    for (size_t round = 0; round < 40; round++) {
        for (size_t i = 0; i < MANY; i++) {
            node **outside = ((node ***)statics[i])[1];
            require(round < 20 || is_list(outside[round % 20], 4));
            outside[round % 20] = make_list(4);
            make_garbage(256);
        }
    }
    require(is_list(ballast, 200000));
}

static int failures;

static void count_failure(void *address)
{
    (void)address;
    failures++;
}

static void count_difference(void *a, void *b)
{
    (void)a, (void)b;
    failures++;
}

TEST(pointer_checks_notice_a_step_out_of_the_object)
{
    GC_set_all_interior_pointers(0);
    GC_INIT();
    GC_same_obj_print_proc = count_difference;
    GC_is_valid_displacement_print_proc = GC_is_visible_print_proc = count_failure;
    char *object = GC_MALLOC(64);
    require(GC_same_obj(object + 63, object) == object + 63 && GC_is_visible(object + 8) &&
            !failures);
    GC_same_obj(object + 64, object);
    GC_is_valid_displacement(object + 8);
    GC_is_visible(object + 1);
    require(failures == 3);
}

RUN_TESTS(ON_BOTH(static_data_is_a_root_and_so_is_a_pointer_past_the_end),
          ON_BOTH(without_interior_pointers_only_registered_displacements_and_stacks_count),
          ON_BOTH(roots_can_be_added_removed_and_excluded), ON_BOTH(static_data_can_be_turned_off),
          ON_BOTH(the_start_callback_and_the_pushing_of_roots_take_turns),
          ON_BOTH(a_typed_object_keeps_only_what_its_bitmap_says),
          ON_BOTH(kinds_may_have_bitmaps_procedures_and_descriptors_in_objects_or_types),
          ON_BOTH(a_procedure_may_mark_from_outside_the_heap_and_needs_no_lock_without_threads),
          ON_BOTH(pointer_checks_notice_a_step_out_of_the_object))
