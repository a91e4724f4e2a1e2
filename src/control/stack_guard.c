#include "control/stack_guard.h"

#include <errno.h>

#include "control/frames.h"
#include "platform/memory.h"
#include "platform/native_thread.h"

#define LARGEST_STACK (1024 * MB) /* where the reserve goes in a stack that has no limit */
#define HANDLER_ROOM (8 * KB)

atomic_bool tnr_overflow_is_trapped;

static size_t size_of(memory_range range)
{
    return (size_t)(range.high - range.low);
}

static bool is_clear_of(memory_range reserve, size_t margin)
{
    return (char *)__builtin_frame_address(0) > reserve.high + margin;
}

void tnr_close_reserve(task *self, size_t margin)
{
    if (!is_clear_of(self->reserve, margin))
        return;
    int saved_errno = errno;
    /* The collector must know before it could read there. */
    self->thread.guard_end = self->reserve.high;
    TNR_SIGNAL_FENCE();
    if (!tnr_memory_guard(self->reserve.low, size_of(self->reserve)))
        self->thread.guard_end = NULL;
    /* An overflow that had to wait has been outlived. */
    clear_pending(self, PENDING_OVERFLOW);
    errno = saved_errno;
}

void tnr_make_reserve(task *self)
{
    if (self->reserve.low || !atomic_load(&tnr_overflow_is_trapped))
        return;
    memory_range stack = self->thread.stack;
    if (self->thread.stack_grows && size_of(stack) > LARGEST_STACK)
        stack.low = stack.high - LARGEST_STACK;
    size_t page = tnr_page_size();
    size_t share = self->thread.is_fiber ? FIBER_RESERVE
                   : self->function      ? size_of(stack)
                                         : size_of(stack) / 4;
    /* A fiber's adjoins its guard, so that the two take one mapping. */
    char *low = (char *)round_up((uintptr_t)stack.low + !self->thread.is_fiber, page);
    memory_range reserve = {low, low + min_size(STACK_RESERVE, share / page * page)};
    if (size_of(reserve) && is_clear_of(reserve, 2 * HANDLER_ROOM) &&
        (!self->thread.stack_grows || tnr_memory_grow_stack(low))) {
        self->reserve = reserve;
        tnr_close_reserve(self, 0);
    }
}

static void open_reserve(task *t)
{
    int saved_errno = errno;
    tnr_memory_unguard(t->reserve.low, size_of(t->reserve));
    t->thread.guard_end = NULL;
    errno = saved_errno;
}

void tnr_remove_reserve(task *t)
{
    if (t->thread.guard_end)
        open_reserve(t);
    t->reserve = (memory_range){0};
}

bool tnr_open_reserve_at(task *self, const char *address)
{
    if (!self->thread.guard_end || address < self->reserve.low || address >= self->reserve.high)
        return false;
    open_reserve(self);
    return true;
}

bool tnr_stack_is_exhausted(const task *self, const char *address, const ucontext_t *context)
{
    const char *end = self->thread.stack.low + tnr_page_size();
    const char *pointer = tnr_context_stack_pointer(context);
    return address < end && address >= pointer - tnr_page_size();
}

bool tnr_make_room_on_stack(task *self, ucontext_t *context)
{
    char *lowest =
        tnr_context_stack_pointer(context) - tnr_context_diversion_size(context) - HANDLER_ROOM;
    if (lowest < self->thread.guard_end) {
        open_reserve(self);
        set_pending(self, PENDING_OVERFLOW);
    }
    /* A stack whose limit has been raised goes on below its known end. */
    return lowest >= self->thread.stack.low ||
           (self->thread.stack_grows && tnr_memory_grow_stack(lowest));
}

void tnr_raise_overflow(task *self)
{
    clear_pending(self, PENDING_OVERFLOW);
    tnr_condition condition = {
        .type = TNR_STACK_OVERFLOW, .message = "stack overflow", .address = self->reserve.high - 1};
    step_out_of_runtime(&self->thread);
    tnr_offer_condition(self, &condition, true);
    enter_runtime(&self->thread);
}

void tnr_check_stack(task *self)
{
    if (reserve_is_open(self))
        tnr_close_reserve(self, CLEANUP_MARGIN);
    if (self->thread.guard_end && !is_clear_of(self->reserve, 2 * (size_t)ARRIVAL_MARGIN)) {
        open_reserve(self);
        set_pending(self, PENDING_OVERFLOW);
    }
    if (pending_interrupts(&self->thread) & PENDING_OVERFLOW && public_of(self)->foreign_depth == 1)
        tnr_raise_overflow(self);
}
