/* Finalizers, disappearing links, toggle references, disclaiming, and the debug allocators. */
#include <stdlib.h>
#include <string.h>

#include "support.h"

#include <gc/gc_disclaim.h>
#include <gc/gc_mark.h>
#include <gc/javaxfc.h>

typedef __typeof__(GC_register_finalizer) registrar;

static registrar *register_outer, *register_inner;
static long outers, inners;
static bool in_cycle;

static void finalize_outer(void *object, void *data)
{
    require(is_list(data, 3) && ((node *)object)->next->value >= 1);
    outers++;
}

static void finalize_inner(void *object, void *data)
{
    require(((node *)object)->value == 1 && !data);
    inners++;
}

static void make_pairs(void)
{
    for (long i = 0; i < MANY; i++) {
        node *inner = new_node(NULL, 1), *outer = new_node(inner, 2);
        if (in_cycle)
            outer->next = outer;
        register_outer(outer, finalize_outer, make_list(3), NULL, NULL);
        register_inner(inner, finalize_inner, NULL, NULL, NULL);
    }
}

/* Collects once, with pairs of which the outer refers to the inner, or to itself. */
static void drop_pairs(registrar *outer, registrar *inner, bool cyclic)
{
    GC_INIT();
    GC_set_warn_proc(GC_ignore_warn_proc);
    register_outer = outer;
    register_inner = inner;
    in_cycle = cyclic;
    GC_disable();
    elsewhere(make_pairs);
    GC_enable();
    GC_gcollect();
}

static void check_outer_goes_first(void)
{
    require(outers > MOST && !inners);
    collect();
    require(inners > MOST);
}

TEST(an_ordered_finalizer_waits_for_those_that_lead_to_it)
{
    drop_pairs(GC_register_finalizer, GC_register_finalizer, false);
    check_outer_goes_first();
}

TEST(unordered_finalizers_run_together)
{
    drop_pairs(GC_register_finalizer_no_order, GC_register_finalizer_no_order, false);
    require(outers > MOST && inners > MOST);
}

TEST(an_unreachable_finalizer_waits_even_for_unordered_ones)
{
    drop_pairs(GC_register_finalizer_no_order, GC_register_finalizer_unreachable, false);
    check_outer_goes_first();
}

TEST(a_cycle_holds_back_an_ordered_finalizer)
{
    drop_pairs(GC_register_finalizer, GC_register_finalizer, true);
    collect();
    require(!outers && inners > MOST);
}

TEST(but_not_one_that_ignores_itself)
{
    drop_pairs(GC_register_finalizer_ignore_self, GC_register_finalizer, true);
    require(outers > MOST);
}

static int notices;

static void notice(void)
{
    notices++;
}

TEST(finalizers_on_demand_are_announced_once_and_keep_their_objects)
{
    GC_set_finalize_on_demand(true);
    GC_set_finalizer_notifier(notice);
    drop_pairs(GC_register_finalizer_no_order, GC_register_finalizer_no_order, false);
    require(notices == 1 && GC_should_invoke_finalizers());
    make_garbage_for(2);
    require(!outers && GC_invoke_finalizers() > 2 * MOST && !GC_should_invoke_finalizers());
}

TEST(a_finalizer_can_be_replaced_and_removed_and_all_can_be_forced)
{
    node *kept = new_node(NULL, 1), *spared = new_watched(0);
    GC_finalization_proc function;
    void *data;
    GC_register_finalizer(kept, finalize_outer, &data, &function, &data);
    require(!function && !data);
    GC_register_finalizer(kept, finalize_inner, NULL, &function, &data);
    require(function == finalize_outer && data == &data);
    GC_register_finalizer(spared, NULL, NULL, NULL, NULL);
    GC_finalize_all();
    require(inners == 1 && !outers && !deaths);
}

static void allocate_in_finalizer(void *object, void *data)
{
    static int depth;
    (void)object, (void)data;
    require(++depth < 20);
    make_garbage(4 * KB);
    deaths++;
    depth--;
}

TEST(allocation_runs_finalizers_and_those_may_allocate)
{
    for (long made = 0; deaths < 10 * MANY; made++) {
        GC_register_finalizer(GC_MALLOC(256), allocate_in_finalizer, NULL, NULL, NULL);
        require(made < 1000 * MANY);
    }
}

static void **short_links, **long_links;
static node *revived[MANY];

static void revive(void *object, void *data)
{
    (void)data;
    long i = ((node *)object)->value;
    require(!short_links[i] && long_links[i] == object);
    revived[i] = object;
}

static void make_linked(void)
{
    for (long i = 0; i < MANY; i++) {
        node *n = short_links[i] = long_links[i] = new_node(NULL, i);
        require(GC_general_register_disappearing_link(&short_links[i], n) == GC_SUCCESS);
        require(GC_register_long_link(&long_links[i], n) == GC_SUCCESS);
        GC_register_finalizer(n, revive, NULL, NULL, NULL);
    }
}

static long count_null(void *const *links)
{
    long count = 0;
    for (long i = 0; i < MANY; i++)
        count += !links[i];
    return count;
}

static void start_with_links(void)
{
    GC_INIT();
    short_links = calloc(MANY, sizeof(void *));
    long_links = calloc(MANY, sizeof(void *));
    elsewhere(make_linked);
}

TEST(short_links_clear_before_finalizers_and_long_ones_after)
{
    start_with_links();
    collect();
    collect();
    require(count_null(short_links) > MOST && count_null(long_links) == 0);
    memset(revived, 0, sizeof revived);
    collect();
    require(count_null(long_links) > MOST);
}

TEST(minor_collections_clear_links_and_finalize_young_objects_only)
{
    setenv("TENURE_NURSERY", "256K", true);
    node *old = make_list(200000);
    void **link = GC_MALLOC_ATOMIC(sizeof *link);
    require(GC_general_register_disappearing_link(link, *link = old) == GC_SUCCESS);
    collect();
    start_with_links();
    make_garbage_for(1);
    require(count_null(short_links) > MOST && *link == old && is_list(old, 200000));
}

static void **moved_links;

static void link_and_move(void)
{
    for (long i = 0; i < MANY; i++) {
        void **from = &short_links[i], **to = &moved_links[i];
        *from = *to = new_node(NULL, i);
        require(GC_move_disappearing_link(from, to) == GC_NOT_FOUND);
        require(GC_general_register_disappearing_link(from, *from) == GC_SUCCESS);
        require(GC_general_register_disappearing_link(from, *from) == GC_DUPLICATE);
        require(GC_move_disappearing_link(from, from) == GC_SUCCESS);
        require(GC_move_disappearing_link(from, to) == GC_SUCCESS &&
                !GC_unregister_disappearing_link(from));
    }
}

TEST(a_link_can_be_moved)
{
    short_links = calloc(MANY, sizeof(void *));
    moved_links = calloc(MANY, sizeof(void *));
    elsewhere(link_and_move);
    collect();
    require(count_null(short_links) == 0 && count_null(moved_links) > MOST);
}

static void link_from_garbage(void)
{
    for (long i = 0; i < MANY; i++) {
        node *holder = new_node(NULL, 0);
        revived[i] = new_node(NULL, i);
        require(!GC_general_register_disappearing_link((void **)&holder->value, revived[i]));
    }
}

TEST(a_link_in_a_dead_object_is_forgotten)
{
    elsewhere(link_from_garbage);
    GC_gcollect();
    node *reusing = make_list(20 * MANY);
    memset(revived, 0, sizeof revived);
    GC_gcollect();
    require(is_list(reusing, 20 * MANY));
}

static GC_ToggleRefStatus toggle_status = GC_TOGGLE_REF_STRONG;

static GC_ToggleRefStatus toggle(void *object)
{
    require(((node *)object)->value == 5);
    return toggle_status;
}

static void add_toggles(void)
{
    for (long i = 0; i < MANY; i++)
        require(GC_toggleref_add(new_watched(5), true) == GC_SUCCESS);
}

TEST(a_toggle_reference_keeps_its_object_while_it_is_strong)
{
    GC_INIT();
    GC_set_toggleref_func(toggle);
    elsewhere(add_toggles);
    collect();
    require(!deaths);
    toggle_status = GC_TOGGLE_REF_WEAK;
    for (int i = 0; i < 3; i++)
        collect();
    require(deaths > MOST);
}

static void finalize_with_list(void *object, void *data)
{
    require(data == &outers && is_list(*(node **)object, 3));
    outers++;
}

static void make_finalized(void)
{
    static const struct GC_finalizer_closure closure = {finalize_with_list, &outers};
    for (long i = 0; i < MANY; i++) {
        node *list = make_list(3);
        *(node **)GC_finalized_malloc(sizeof list, &closure) = list;
    }
}

TEST(a_finalized_allocation_is_finalized_once_with_its_contents)
{
    GC_INIT();
    GC_init_finalized_malloc();
    elsewhere(make_finalized);
    for (int i = 0; i < 4; i++)
        collect();
    require(outers > MOST && outers <= MANY);
}

static void check_not_finalized(void *object, void *data)
{
    (void)data;
    const node *next = *(node **)object;
    require(next->value == 0);
    outers++;
}

static void spoil(void *object, void *data)
{
    (void)data;
    ((node *)object)->value = -1;
}

static void make_finalized_chains(void)
{
    static const struct GC_finalizer_closure closure = {check_not_finalized, NULL};
    for (long i = 0; i < MANY; i++) {
        node *last = new_node(NULL, 0), *middle = GC_finalized_malloc(sizeof *middle, &closure);
        middle->next = last;
        GC_register_finalizer(last, spoil, NULL, NULL, NULL);
        *(node **)GC_finalized_malloc(sizeof(node *), &closure) = middle;
    }
}

TEST(what_a_finalized_allocation_leads_to_is_finalized_after_it)
{
    GC_INIT();
    GC_init_finalized_malloc();
    elsewhere(make_finalized_chains);
    for (int i = 0; i < 5; i++)
        collect();
    require(outers > 2 * MOST);
}

static void keep_watched(void)
{
    for (long i = 0; i < MANY; i++)
        revived[i] = new_watched(i);
}

TEST(old_objects_are_finalized_though_minor_collections_pay)
{
    setenv("TENURE_NURSERY", "256K", true);
    elsewhere(keep_watched);
    collect();
    memset(revived, 0, sizeof revived);
    make_garbage_for((GC_word)GC_get_full_freq() + 1);
    require(deaths > MOST);
}

static int disclaimed_kind;
static bool spares = true;

static int disclaim(void *object)
{
    if (((node *)object)->value != 9)
        return false;
    require(!GC_is_marked(object));
    (*(spares ? &inners : &outers))++;
    return spares;
}

static void make_disclaimed(void)
{
    for (long i = 0; i < MANY; i++)
        ((node *)GC_generic_malloc(sizeof(node), disclaimed_kind))->value = 9;
}

TEST(a_disclaim_procedure_may_spare_an_object_for_a_while)
{
    GC_INIT();
    disclaimed_kind = (int)GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, true, true);
    GC_register_disclaim_proc(disclaimed_kind, disclaim, true);
    elsewhere(make_disclaimed);
    collect();
    collect();
    require(inners > MOST);
    spares = false;
    for (int i = 0; i < 3; i++)
        collect();
    require(outers > MOST && outers <= MANY);
}

static void use_debug_objects(void)
{
    for (long i = 0; i < MANY; i++) {
        node *n = GC_debug_realloc(GC_debug_malloc(3, GC_EXTRAS), sizeof *n, GC_EXTRAS);
        n->value = 1;
        GC_debug_register_finalizer(n, finalize_inner, NULL, NULL, NULL);
        GC_debug_free(GC_debug_strdup("text", GC_EXTRAS));
    }
}

static void use_and_collect(void)
{
    elsewhere(use_debug_objects);
    collect();
}

static void smash(void)
{
    static char *volatile object;
    object = GC_debug_malloc(16, "smashing.c", 7);
    memset(object, 1, 17);
    GC_gcollect();
    collect();
}

TEST(debug_objects_work_like_others_and_an_overrun_is_reported)
{
    GC_INIT();
    require(!*stderr_of(use_and_collect) && inners > MOST);
    require(strstr(stderr_of(smash), "smashing.c:7"));
}

static void leak(void)
{
    for (long i = 0; i < 20; i++) {
        GC_debug_free(GC_debug_malloc(16, "tidy.c", 1));
        require(GC_debug_malloc(16, "leaky.c", 2));
    }
}

TEST(leaks_are_reported_and_freed_objects_are_not)
{
    GC_set_find_leak(true);
    GC_INIT();
    elsewhere(leak);
    const char *report = stderr_of(GC_gcollect);
    require(strstr(report, "leaky.c:2") && !strstr(report, "tidy.c"));
}

RUN_TESTS(ON_BOTH(what_a_finalized_allocation_leads_to_is_finalized_after_it),
          ON_BOTH(old_objects_are_finalized_though_minor_collections_pay),
          ON_BOTH(an_ordered_finalizer_waits_for_those_that_lead_to_it),
          ON_BOTH(unordered_finalizers_run_together),
          ON_BOTH(an_unreachable_finalizer_waits_even_for_unordered_ones),
          ON_BOTH(a_cycle_holds_back_an_ordered_finalizer),
          ON_BOTH(but_not_one_that_ignores_itself),
          ON_BOTH(finalizers_on_demand_are_announced_once_and_keep_their_objects),
          ON_BOTH(a_finalizer_can_be_replaced_and_removed_and_all_can_be_forced),
          ON_BOTH(allocation_runs_finalizers_and_those_may_allocate),
          ON_BOTH(short_links_clear_before_finalizers_and_long_ones_after),
          ON_TENURE(minor_collections_clear_links_and_finalize_young_objects_only),
          ON_BOTH(a_link_can_be_moved), ON_BOTH(a_link_in_a_dead_object_is_forgotten),
          ON_BOTH(a_toggle_reference_keeps_its_object_while_it_is_strong),
          ON_BOTH(a_finalized_allocation_is_finalized_once_with_its_contents),
          ON_BOTH(a_disclaim_procedure_may_spare_an_object_for_a_while),
          ON_BOTH(debug_objects_work_like_others_and_an_overrun_is_reported),
          ON_BOTH(leaks_are_reported_and_freed_objects_are_not))
