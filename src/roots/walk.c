/* A register's value belongs to the innermost frame that has saved its caller's. Until the walk
 * comes to that frame it only carries along where the value is, so a conservative callee does not
 * pin what it has merely saved for an exact caller.
 *
 * A frame that a signal interrupted may be halfway through saving or restoring. So all of it is
 * conservative, with its registers and its saved ones, and an exact caller finds those pinned. */
#include "roots/walk.h"

#include <string.h>

#include "platform/error.h"
#include "platform/memory.h"
#include "platform/sanitizer.h"
#include "thread/world.h"

enum {
    CACHE_BITS = 12
};

typedef struct {
    uintptr_t return_address;
    uint64_t stop; /* the last in which it is valid */
    tnr_frame_map map;
} cached_map;

_Atomic(const tnr_frame_source *) tnr_frames;

static cached_map *cache;
static uint64_t stop;

void tnr_begin_walks(void)
{
    stop++;
}

ALWAYS_INLINE const tnr_frame_map *map_of(const cpu_frame *frame)
{
    uintptr_t address = frame->instruction;
    if (frame->context)
        return tnr_frames->find(address, false, stop);
    cached_map *entry = &cache[(address ^ address >> CACHE_BITS) & low_bits(CACHE_BITS)];
    if (TNR_LIKELY(entry->return_address == address && entry->stop >= stop))
        return &entry->map;
    const tnr_frame_map *map = tnr_frames->find(address, true, stop);
    if (map)
        *entry = (cached_map){address, map->lasts ? UINT64_MAX : stop, *map};
    return map;
}

UNSANITIZED ALWAYS_INLINE void read_register(const stack_scan *scan, const word *place)
{
    if (place)
        tnr_scan_range(scan, (memory_range){(char *)place, (char *)(place + 1)});
}

static void read_registers(const stack_scan *scan, const cpu_frame *frame)
{
    for (size_t i = 0; i < CPU_REGISTERS; i++)
        read_register(scan, frame->registers[i]);
}

/* Those of which it has saved its caller's, but for a mask. */
static void read_own_registers(const stack_scan *scan, const cpu_frame *frame,
                               const tnr_frame_map *map, uint64_t left_out)
{
    for (size_t i = 0; i < map->saved_count; i++)
        if (!(left_out >> map->saved[i].number & 1))
            read_register(scan, frame->registers[map->saved[i].number]);
}

/* The stack pointer of its caller, or null if that makes no sense. */
UNSANITIZED ALWAYS_INLINE char *end_of(const cpu_frame *frame, const tnr_frame_map *map,
                                       const char *high)
{
    uintptr_t base = (uintptr_t)frame->stack_pointer;
    if (map->is_from_frame_pointer) {
        const word *place = frame->registers[CPU_FRAME_POINTER];
        base = place ? *place : 0;
    }
    char *end = (char *)(base + map->size);
    return end > frame->stack_pointer && end <= high && (uintptr_t)end % WORD_SIZE == 0 ? end
                                                                                        : NULL;
}

UNSANITIZED ALWAYS_INLINE void step_out(cpu_frame *frame, const tnr_frame_map *map, char *end)
{
    for (size_t i = 0; i < map->saved_count; i++)
        frame->registers[map->saved[i].number] = (word *)(end + map->saved[i].offset);
    frame->instruction = *(const word *)(end - WORD_SIZE);
    frame->stack_pointer = end;
    frame->context = NULL;
}

ALWAYS_INLINE word *place_of_slot(const cpu_frame *frame, const tnr_frame_map *map,
                                  const tnr_frame_slot *slot, char *end)
{
    if (!slot->is_in_memory)
        return frame->registers[slot->number];
    return (word *)((slot->number == CPU_FRAME_POINTER ? end - map->size : frame->stack_pointer) +
                    slot->offset);
}

/* Reads a frame's memory up to `high`, but for its exact slots. */
static void read_between_slots(const stack_scan *scan, const cpu_frame *frame,
                               const tnr_frame_map *map, char *end, char *high)
{
    for (char *low = frame->stack_pointer; low < high;) {
        char *next = high;
        for (size_t i = 0; i < map->slot_count; i++) {
            char *slot = (char *)place_of_slot(frame, map, &map->slots[i], end);
            next = slot >= low && slot < next ? slot : next;
        }
        tnr_scan_range(scan, (memory_range){low, next});
        low = next + WORD_SIZE;
    }
}

/* One may point to locals that a sanitizer has moved off the stack. */
static void read_unlisted_registers(const stack_scan *scan, const cpu_frame *frame,
                                    const tnr_frame_map *map)
{
    uint64_t listed = 0;
    for (size_t i = 0; i < map->slot_count; i++)
        listed |= (uint64_t)!map->slots[i].is_in_memory << map->slots[i].number;
    read_own_registers(scan, frame, map, listed);
}

ALWAYS_INLINE void read_exactly(const stack_scan *scan, const cpu_frame *frame,
                                const tnr_frame_map *map, char *end, bool callee_is_exact)
{
    for (size_t i = 0; i < map->slot_count; i++) {
        word *slot = place_of_slot(frame, map, &map->slots[i], end);
        if (slot)
            scan->reader->read_slot(scan->reader, slot, map->slots[i].type);
    }
    char *own_end = end - map->linkage_size;
    if (map->form == TNR_FRAME_MIXED) {
        read_unlisted_registers(scan, frame, map);
        read_between_slots(scan, frame, map, end, own_end);
    } else if (map->argument_size && !callee_is_exact) {
        read_between_slots(
            scan, frame, map, end,
            frame->stack_pointer +
                min_size(map->argument_size, (size_t)(own_end - frame->stack_pointer)));
    }
}

static void read_conservatively(const stack_scan *scan, const cpu_frame *frame,
                                const tnr_frame_map *map, char *end)
{
    if (map->form == TNR_FRAME_COPIES_REGISTERS)
        read_registers(scan, frame);
    read_own_registers(scan, frame, map, 0);
    tnr_scan_range(
        scan, (memory_range){frame->stack_pointer, end - (frame->context ? 0 : map->linkage_size)});
}

static UNSANITIZED void read_the_rest(const stack_scan *scan, const cpu_frame *frame,
                                      const tnr_frame_map *map, char *high)
{
    read_registers(scan, frame);
    tnr_scan_range(scan, (memory_range){frame->stack_pointer, high});
    for (const word *at = (const word *)frame->stack_pointer;
         !map && (const char *)(at + 1) <= high; at++)
        tnr_frames->notice(*at);
    /* The first frames of a thread that was spawned are not part of its stack. */
    bool is_whole = map && (map->form == TNR_FRAME_OUTERMOST ||
                            (map->form >= TNR_FRAME_CONSERVATIVE && !scan->thread->stack_grows));
    scan->reader->counts.unreadable += !is_whole;
}

/* False if what it interrupted is not further up this stack. */
static bool cross_signal(cpu_frame *frame, const char *high)
{
    ucontext_t *context = tnr_frame_context(frame);
    if ((char *)context + sizeof(mcontext_t) > high ||
        tnr_context_stack_pointer(context) <= frame->stack_pointer ||
        tnr_context_stack_pointer(context) > high)
        return false;
    tnr_frame_of_context(frame, context);
    return true;
}

UNSANITIZED void tnr_walk(const stack_scan *scan, cpu_frame *frame, char *high)
{
    frame_counts *counts = &scan->reader->counts;
    for (bool callee_is_exact = false;;) {
        const tnr_frame_map *map = map_of(frame);
        char *low = frame->stack_pointer,
             *end = map && map->form >= TNR_FRAME_CONSERVATIVE ? end_of(frame, map, high) : NULL;
        if (end && map->form >= TNR_FRAME_MIXED) {
            read_exactly(scan, frame, map, end, callee_is_exact);
        } else if (end) {
            read_conservatively(scan, frame, map, end);
        } else if (map && map->form == TNR_FRAME_SIGNAL && cross_signal(frame, high)) {
            tnr_scan_range(scan, (memory_range){low, frame->stack_pointer});
            continue;
        } else {
            read_the_rest(scan, frame, map, high);
            return;
        }
        callee_is_exact = map->form == TNR_FRAME_EXACT;
        counts->exact += callee_is_exact;
        counts->conservative += !callee_is_exact;
        step_out(frame, map, end);
    }
}

UNSANITIZED ucontext_t *tnr_walk_out_of(cpu_frame *frame, char *high)
{
    for (const tnr_frame_map *map; (map = map_of(frame));) {
        char *end = map->form >= TNR_FRAME_CONSERVATIVE ? end_of(frame, map, high) : NULL;
        if (end)
            step_out(frame, map, end);
        else if (map->form != TNR_FRAME_SIGNAL)
            return NULL;
        else if (!cross_signal(frame, high))
            return tnr_frame_context(frame);
    }
    return NULL;
}

tnr_status tnr_set_frame_source(tnr_thread *self, const tnr_frame_source *source)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "set the source of frames");
    if (status != TNR_OK)
        return status;
    if (source && (!source->find || !source->notice || !source->has_questions || !source->learn))
        return tnr_fail(TNR_INVALID, "a source of frames needs all four of its functions");
    tnr_world_lock(thread_of(self));
    tnr_walks_close();
    cache = source ? tnr_memory_map(sizeof(cached_map) << CACHE_BITS) : NULL;
    tnr_frames = cache ? source : NULL;
    tnr_world_unlock();
    return source && !tnr_frames ? tnr_fail(TNR_NO_MEMORY, "no memory for the cache of frames")
                                 : TNR_OK;
}

void tnr_walks_close(void)
{
    tnr_memory_unmap(cache, sizeof(cached_map) << CACHE_BITS);
    cache = NULL;
    tnr_frames = NULL;
}
