/* Reading a stopped thread's registers and stacks. */
#include "platform/error.h"
#include "platform/memory.h"
#include "platform/sanitizer.h"
#include "roots/roots.h"

#define LARGEST_FRAME (16 * MB)

static const word *first_word(memory_range range)
{
    return (const word *)round_up((uintptr_t)range.low, WORD_SIZE);
}

static UNSANITIZED void scan_words(const stack_scan *scan, memory_range range)
{
    for (const word *at = first_word(range); (const char *)(at + 1) <= range.high; at++)
        scan->reader->read_word(scan->reader, *at);
}

/* A frame that the sanitizer has moved is reached from the real one. */
UNSANITIZED void tnr_scan_range(const stack_scan *scan, memory_range range)
{
    scan_words(scan, range);
    void *fake_stack = scan->thread->fake_stack;
    memory_range frame;
    for (const word *at = first_word(range); fake_stack && (const char *)(at + 1) <= range.high;
         at++)
        if (find_fake_frame(fake_stack, (void *)*at, &frame))
            scan_words(scan, frame);
}

/* Where to scan a thread's stack from, if `pointer` could be its stack pointer, or else null. One
 * that has overflowed may be up to `slack` bytes past the end. The first thread's stack has no
 * fixed end: it is whatever has been mapped. */
static char *start_of_frames(const thread *t, char *pointer, size_t slack)
{
    if (pointer > t->stack.high)
        return NULL;
    if (!t->stack_grows) {
        uintptr_t overflow = excess((uintptr_t)t->stack.low, (uintptr_t)pointer);
        return overflow <= slack ? pointer + overflow : NULL;
    }
    if (tnr_memory_is_mapped(pointer, t->stack.high))
        return pointer;
    if (excess((uintptr_t)t->stack.low, (uintptr_t)pointer) > slack)
        return NULL;
    char *unmapped = pointer, *mapped = t->stack.high;
    while (mapped - unmapped > 1) {
        char *middle = unmapped + (mapped - unmapped) / 2;
        *(tnr_memory_is_mapped(middle, t->stack.high) ? &mapped : &unmapped) = middle;
    }
    return mapped;
}

/* The frames on a signal stack include the context that the outermost handler interrupted, so the
 * lowest word there that points into the thread's stack is at or below its stack pointer. */
static UNSANITIZED char *interrupted_frames(const thread *t, memory_range handlers)
{
    char *lowest = t->stack.high;
    for (const word *at = first_word(handlers); (const char *)(at + 1) <= handlers.high; at++) {
        char *candidate = (char *)excess(*at, CPU_RED_ZONE);
        char *start =
            candidate && candidate < lowest ? start_of_frames(t, candidate, LARGEST_FRAME) : NULL;
        if (start && start < lowest)
            lowest = start;
    }
    return lowest;
}

static bool can_walk(const stack_reader *reader)
{
    return reader->read_slot && tnr_frames;
}

size_t tnr_scan_suspended(const thread *t, stack_reader *reader)
{
    const stack_scan scan = {reader, t};
    reader->read_word(reader, (uintptr_t)t->transfer);
    if (!t->suspended_at)
        return 0;
    if (can_walk(reader)) {
        cpu_frame frame;
        tnr_frame_of_switch(&frame, t->suspended_at);
        tnr_walk(&scan, &frame, t->stack.high);
    } else {
        tnr_scan_range(&scan, (memory_range){t->suspended_at, t->stack.high});
    }
    return (size_t)(t->stack.high - t->suspended_at);
}

/* Finds the innermost frame on the thread's own stack. A stack that has overflowed is not walked.
 */
static bool find_first_frame(const thread *t, const parking_place *place, const char *low,
                             cpu_frame *frame)
{
    if (place->context)
        tnr_frame_of_context(frame, place->context);
    else
        tnr_frame_of_caller(frame, place->stack_pointer);
    if (is_on_stack(place->signal_stack, place->stack_pointer)) {
        ucontext_t *interrupted = tnr_walk_out_of(frame, place->signal_stack.high);
        if (!interrupted)
            return false;
        tnr_frame_of_context(frame, interrupted);
    }
    return frame->stack_pointer >= low + (frame->context ? CPU_RED_ZONE : 0) &&
           frame->stack_pointer <= t->stack.high;
}

static size_t scan_running(const thread *t, stack_reader *reader)
{
    const stack_scan scan = {reader, t};
    const parking_place *place = &t->carrier->parking;
    reader->read_word(reader, (uintptr_t)t->transfer);
    char *low = place->stack_pointer;
    if (!low)
        return 0;
    if (place->context) {
        memory_range registers[CONTEXT_RANGES];
        tnr_context_registers(place->context, registers);
        for (size_t i = 0; i < CONTEXT_RANGES; i++)
            tnr_scan_range(&scan, registers[i]);
    }
    if (is_on_stack(place->signal_stack, low)) {
        memory_range handlers = {low, place->signal_stack.high};
        tnr_scan_range(&scan, handlers);
        low = interrupted_frames(t, handlers);
    } else if (!(t->stack_grows && !place->context && is_on_stack(t->stack, low)) &&
               !(low = start_of_frames(t, low, tnr_page_size()))) {
        FATAL("thread %d is running at %p, outside its stack (%p to %p), so its roots cannot be "
              "found; an attached thread must not switch stacks",
              t->carrier->id, (void *)place->stack_pointer, (void *)t->stack.low,
              (void *)t->stack.high);
    }
    low = low < t->guard_end ? t->guard_end : low;
    cpu_frame frame;
    if (!can_walk(reader) || !find_first_frame(t, place, low, &frame)) {
        tnr_scan_range(&scan, (memory_range){low, t->stack.high});
        reader->counts.unreadable += can_walk(reader);
    } else {
        if (frame.context)
            tnr_scan_range(&scan,
                           (memory_range){frame.stack_pointer - CPU_RED_ZONE, frame.stack_pointer});
        tnr_walk(&scan, &frame, t->stack.high);
    }
    return (size_t)(t->stack.high - low);
}

size_t tnr_scan_thread(const thread *carrier, stack_reader *reader)
{
    const thread *running = carrier->running;
    return scan_running(running, reader) +
           (running != carrier ? tnr_scan_suspended(carrier, reader) : 0);
}
