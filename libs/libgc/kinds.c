#include "kinds.h"

#include "collect/trace.h"
#include "lock.h"
#include "messages.h"
#include "threads.h"

enum {
    /* Mark procedures are told that the stack has room for this many entries. */
    CLAIMED_ROOM = 1 << 16
};

static _Atomic int kind_count;

static struct {
    GC_word descriptor;
    bool adds_size;
} templates[MAX_KINDS];

static GC_mark_proc procedures[GC_MAX_MARK_PROCS];
static unsigned procedure_count = GC_RESERVED_MARK_PROCS;

/* Until a client has said that it has threads, its procedures run only on the one that collects.
 * The others leave them here, as an object and a descriptor. */
static work_pile left_calls;

static int add(tnr_kind_spec spec, tnr_slot_type element_type)
{
    const tnr_field element = {0, WORD_SIZE, element_type};
    spec.layout = (tnr_layout){0, NULL, 0, WORD_SIZE, &element, !spec.trace};
    tnr_kind number = kind_count < MAX_KINDS ? tnr_kind_add(&spec) : 0;
    if (!number)
        layer_abort(kind_count < MAX_KINDS ? tnr_error_message() : "too many kinds of object");
    if (number != FIRST_KIND + (tnr_kind)kind_count)
        layer_abort("the runtime has more kinds of its own than FIRST_KIND allows for");
    return kind_count++;
}

int layer_add_kind(const char *name, tnr_trace_function *trace, void *data, bool is_pure)
{
    return add((tnr_kind_spec){name, .trace = trace, .trace_data = data, .trace_is_pure = is_pure},
               TNR_RAW);
}

void layer_kinds_open(void)
{
    add((tnr_kind_spec){.name = "atomic"}, TNR_RAW);
    add((tnr_kind_spec){.name = "normal"}, TNR_AMBIGUOUS);
    add((tnr_kind_spec){.name = "uncollectable"}, TNR_AMBIGUOUS);
    add((tnr_kind_spec){.name = "atomic uncollectable"}, TNR_RAW);
}

bool layer_kind_exists(int number)
{
    return number >= 0 && number < kind_count;
}

static bool leave_for_collector(char *start, GC_word descriptor)
{
    if (GC_parallel || layer_holds_lock())
        return false;
    take_lock(&left_calls.lock);
    bool left = tnr_pile_add(&left_calls, &(work_entry){start, descriptor}, 1);
    drop_lock(&left_calls.lock);
    return left;
}

/* The mark stack that a procedure is given is the visitor. */
static void call_procedure(tnr_visitor *visitor, char *start, GC_word descriptor)
{
    GC_word payload = descriptor >> GC_DS_TAG_BITS;
    GC_mark_proc procedure = procedures[payload % GC_MAX_MARK_PROCS];
    if (procedure && !leave_for_collector(start, descriptor))
        procedure((GC_word *)start, (struct GC_ms_entry *)visitor,
                  (struct GC_ms_entry *)((uintptr_t)visitor + CLAIMED_ROOM * sizeof(work_entry)),
                  payload >> GC_LOG_MAX_MARK_PROCS);
}

struct GC_ms_entry *GC_mark_and_push(void *object, struct GC_ms_entry *top,
                                     struct GC_ms_entry *limit, void **source)
{
    (void)limit, (void)source;
    layer_visit((tnr_visitor *)top, object);
    return top;
}

void layer_finish_trace(tracer *first)
{
    for (tnr_trace_finish(first, false); left_calls.count; tnr_trace_finish(first, false)) {
        while (left_calls.count) {
            work_entry call = left_calls.entries[--left_calls.count];
            call_procedure(&first->visitor, call.address, call.plan);
        }
    }
}

/* Zero while the object has no type yet. */
static GC_word own_descriptor(const char *start, GC_word descriptor)
{
    GC_signed_word offset = (GC_signed_word)(descriptor & ~(GC_word)GC_DS_TAGS);
    if (offset >= 0)
        return *(const word *)(start + offset);
    const char *type = (const char *)*(const word *)start;
    return type ? *(const word *)(type - offset - GC_INDIR_PER_OBJ_BIAS) : 0;
}

void layer_visit_described(tnr_visitor *visitor, char *start, size_t size, GC_word descriptor)
{
    word *slots = (word *)start;
    switch (descriptor & GC_DS_TAGS) {
    case GC_DS_LENGTH:
        for (size_t i = 0; i < min_size(descriptor, size) / WORD_SIZE; i++)
            visitor->visit(visitor, &slots[i], TNR_AMBIGUOUS);
        break;
    case GC_DS_BITMAP:
        for (GC_word bits = descriptor - GC_DS_BITMAP; bits; bits &= bits - 1) {
            size_t i = WORD_BITS - 1 - lowest_bit(bits);
            if (i < size / WORD_SIZE)
                visitor->visit(visitor, &slots[i], TNR_AMBIGUOUS);
        }
        break;
    case GC_DS_PROC:
        call_procedure(visitor, start, descriptor);
        break;
    default:
        layer_visit_described(visitor, start, size, own_descriptor(start, descriptor));
    }
}

static void trace_by_template(tnr_visitor *visitor, void *cell, size_t size, void *number)
{
    size_t added = templates[(uintptr_t)number].adds_size ? size : 0;
    layer_visit_described(visitor, cell, size, templates[(uintptr_t)number].descriptor + added);
}

/* Every new object is cleared, and the free lists are Tenure's. */
unsigned GC_new_kind_inner(void **free_list, GC_word descriptor, int adds_size, int clears)
{
    (void)free_list, (void)clears;
    layer_enter();
    if (!descriptor)
        return (unsigned)add((tnr_kind_spec){.name = "client's"},
                             adds_size ? TNR_AMBIGUOUS : TNR_RAW);
    int number = kind_count % MAX_KINDS;
    templates[number].descriptor = descriptor;
    templates[number].adds_size = adds_size;
    bool calls_nothing = (descriptor & GC_DS_TAGS) < GC_DS_PROC;
    return (unsigned)layer_add_kind("client's", trace_by_template, (void *)(uintptr_t)number,
                                    calls_nothing);
}

unsigned GC_new_kind(void **free_list, GC_word descriptor, int adds_size, int clears)
{
    WITH_LOCK;
    return GC_new_kind_inner(free_list, descriptor, adds_size, clears);
}

/* They stay empty, so all can share one. */
void **GC_new_free_list_inner(void)
{
    static void *empty[TNR_LARGE_SIZE / GC_GRANULE_BYTES / 8];
    return empty;
}

void **GC_new_free_list(void)
{
    return GC_new_free_list_inner();
}

void layer_set_procedure(int number, GC_mark_proc procedure)
{
    if ((unsigned)number >= GC_MAX_MARK_PROCS)
        layer_abort("too many mark procedures");
    procedures[number] = procedure;
}

unsigned GC_new_proc_inner(GC_mark_proc procedure)
{
    layer_set_procedure((int)procedure_count, procedure);
    return procedure_count++;
}

unsigned GC_new_proc(GC_mark_proc procedure)
{
    WITH_LOCK;
    return GC_new_proc_inner(procedure);
}
