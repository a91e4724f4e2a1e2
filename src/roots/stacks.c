/* Reading a stopped thread's registers and stacks, conservatively. */
#include "platform/error.h"
#include "platform/memory.h"
#include "platform/sanitizer.h"
#include "roots/roots.h"

typedef struct {
    const thread *thread;
    word_function *function;
    void *data;
} stack_scan;

static bool contains(memory_range range, const char *address)
{
    return address >= range.low && address <= range.high;
}

static const word *first_word(memory_range range)
{
    return (const word *)round_up((uintptr_t)range.low, WORD_SIZE);
}

static UNSANITIZED void scan_words(const stack_scan *scan, memory_range range)
{
    for (const word *at = first_word(range); (const char *)(at + 1) <= range.high; at++)
        scan->function(scan->data, *at);
}

/* A frame that the sanitizer has moved is reached from the real one. */
static UNSANITIZED void scan_range(const stack_scan *scan, memory_range range)
{
    scan_words(scan, range);
    void *fake_stack = scan->thread->fake_stack;
    memory_range frame;
    for (const word *at = first_word(range); fake_stack && (const char *)(at + 1) <= range.high;
         at++)
        if (find_fake_frame(fake_stack, (void *)*at, &frame))
            scan_words(scan, frame);
}

/* The frames on a signal stack include the context that the outermost handler interrupted, so the
 * lowest word there that points into the thread's stack is at or below its stack pointer. */
static UNSANITIZED char *interrupted_stack_pointer(const thread *t, memory_range handlers)
{
    char *lowest = t->stack.high;
    for (const word *at = first_word(handlers); (const char *)(at + 1) <= handlers.high; at++) {
        char *candidate = (char *)*at - CPU_RED_ZONE;
        if (*at > CPU_RED_ZONE && candidate >= t->stack.low && candidate < lowest &&
            tnr_memory_is_mapped(candidate))
            lowest = candidate;
    }
    return lowest;
}

void tnr_scan_thread(const thread *t, word_function *function, void *data)
{
    const stack_scan scan = {t, function, data};
    const parking_place *place = &t->parking;
    function(data, (uintptr_t)t->transfer);
    char *low = place->stack_pointer;
    if (!low)
        return;
    if (place->context) {
        memory_range registers[CONTEXT_RANGES];
        tnr_context_registers(place->context, registers);
        for (size_t i = 0; i < CONTEXT_RANGES; i++)
            scan_range(&scan, registers[i]);
    }
    if (contains(place->signal_stack, low)) {
        memory_range handlers = {low, place->signal_stack.high};
        scan_range(&scan, handlers);
        low = interrupted_stack_pointer(t, handlers);
    } else if (!contains(t->stack, low)) {
        FATAL("thread %d is running at %p, outside its stack (%p to %p), so its roots cannot be "
              "found; an attached thread must not switch stacks",
              t->id, (void *)low, (void *)t->stack.low, (void *)t->stack.high);
    }
    scan_range(&scan, (memory_range){low, t->stack.high});
}
