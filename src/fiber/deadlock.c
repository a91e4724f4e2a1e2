#include "fiber/deadlock.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <tenure/collect.h>

#include "control/host_signals.h"
#include "fiber/life.h"
#include "platform/native_thread.h"
#include "roots/fibers.h"
#include "thread/sleep.h"
#include "thread/world.h"

enum {
    REPORT_SIZE = 16 * 1024,
    LINE_SIZE = 400,
    LAST_LINE_SIZE = 32,
    PLACES_SHOWN = 4
};

static struct {
    /* Guarded by the world lock. */
    tnr_deadlock_callback *callback;
    void *data;
    /* The monitor's: sums of the seats' switches. */
    uint32_t at_last_check, when_examined, when_collected;
} deadlock;

typedef struct {
    char *text;
    size_t size, length, left_out;
} report;

#define APPEND(line, ...) snprintf(strchr(line, '\0'), LINE_SIZE - strlen(line), __VA_ARGS__)

static void name_in(char *line, const task *t)
{
    APPEND(line, "%s %" PRIu64, t->thread.is_fiber ? "fiber" : "thread", t->id);
    if (t->name[0])
        APPEND(line, " \"%s\"", t->name);
}

static void describe_wait(char *line, const thread *t)
{
    const wait_note *note = t->waiting;
    const task *holder = note->holder ? (const task *)(*note->holder & ~(uintptr_t)1) : NULL;
    bool is_join = holder && (!note->count || place_of(note, 0) != note->holder);
    name_in(line, (const task *)t);
    APPEND(line, " waits for %s", note->what);
    for (size_t i = 0; !is_join && i < min_size(note->count, PLACES_SHOWN); i++)
        APPEND(line, i ? ", %p" : " at %p", place_of(note, i));
    if (note->count > PLACES_SHOWN)
        APPEND(line, " and %zu more", note->count - PLACES_SHOWN);
    if (holder) {
        APPEND(line, is_join ? " of " : ", held by ");
        name_in(line, holder);
    }
    /* A name must not pass for more lines. */
    for (char *c = line; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = ' ';
}

static bool add_line(void *data, thread *t)
{
    report *r = data;
    if (!t->waiting || task_of(t)->is_runtimes)
        return true;
    char line[LINE_SIZE] = "";
    if (!r->left_out)
        describe_wait(line, t);
    if (r->left_out || r->length + strlen(line) + 1 + LAST_LINE_SIZE > r->size)
        r->left_out++;
    else
        r->length += (size_t)snprintf(r->text + r->length, r->size - r->length, "%s\n", line);
    return true;
}

static void write_report(void *data)
{
    report *r = data;
    r->text[0] = '\0';
    for (thread *t = tnr_world_threads(); t; t = t->next)
        add_line(r, t);
    tnr_each_fiber(false, add_line, r);
    if (r->left_out)
        snprintf(r->text + r->length, r->size - r->length, "and %zu more\n", r->left_out);
}

static tnr_status stop_and_report(thread *self, void *r)
{
    return tnr_world_stop(self, write_report, r);
}

tnr_status tnr_describe_waits(tnr_thread *self, char *text, size_t size)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "describe waits");
    if (status == TNR_OK && (!text || !size))
        return tnr_fail(TNR_INVALID, "tnr_describe_waits needs room for the text");
    return status == TNR_OK ? tnr_with_world_lock(thread_of(self), stop_and_report,
                                                  &(report){text, .size = size})
                            : status;
}

tnr_status tnr_set_deadlock_callback(tnr_thread *self, tnr_deadlock_callback *callback, void *data)
{
    IN_RUNTIME;
    tnr_status status = check_may_wait(self, "set the deadlock callback");
    if (status != TNR_OK)
        return status;
    tnr_world_lock(thread_of(self));
    deadlock.callback = callback;
    deadlock.data = data;
    tnr_world_unlock();
    return TNR_OK;
}

static bool is_asleep(const thread *t)
{
    return (t->wakeup == ASLEEP || t->wakeup == SUSPENDED) && t->waiting;
}

/* With the world stopped. */
static bool is_blocked_for_good(const thread *t)
{
    return is_asleep(t) && t->waiting->is_endless;
}

static bool count_if_blocked(void *count, thread *t)
{
    if (task_of(t)->ended || !tnr_fiber_is_in_use(t))
        return true;
    ++*(size_t *)count;
    return is_blocked_for_good(t);
}

/* Returns how many threads are attached, or SIZE_MAX if one that could wake a fiber fails a test.
 */
static size_t count_threads(const thread *self, bool (*test)(const thread *))
{
    size_t count = 0;
    for (thread *t = tnr_world_threads(); t; t = t->next) {
        if (task_of(t)->ended)
            continue;
        if (t != self && !t->worker && !test(t))
            return SIZE_MAX;
        count++;
    }
    return count;
}

typedef struct {
    report report;
    size_t other_threads; /* in the process, but for the runtime's that never attach */
    bool found;
    tnr_deadlock_callback *callback;
    void *data;
} examination;

static tnr_status examine(thread *self, void *data)
{
    examination *e = data;
    size_t asleep = count_threads(self, is_asleep);
    if (asleep == SIZE_MAX || asleep < e->other_threads || tnr_world_halt(self) != TNR_OK)
        return TNR_OK;
    if (count_threads(self, is_blocked_for_good) != SIZE_MAX) {
        size_t fibers = 0;
        deadlock.when_examined = deadlock.at_last_check;
        e->found = tnr_each_fiber(false, count_if_blocked, &fibers) && fibers;
    }
    if (e->found)
        write_report(&e->report);
    tnr_world_resume();
    e->callback = deadlock.callback;
    e->data = deadlock.data;
    return TNR_OK;
}

static void print_report(char *text)
{
    tnr_print_line("all fibers and threads are blocked for good:");
    for (const char *line; (line = strsep(&text, "\n")) && *line;)
        tnr_print_line("  %s", line);
}

void tnr_check_for_deadlock(thread *self)
{
    uint32_t switches = 0, before = deadlock.at_last_check;
    FOR_EACH_SEAT (s)
        switches += s->switches;
    deadlock.at_last_check = switches;
    if (switches != before || switches == deadlock.when_examined || tnr_any_signal_is_routed())
        return;
    char text[REPORT_SIZE];
    /* A thread that is not attached may yet attach. */
    examination e = {{text, .size = sizeof text},
                     .other_threads =
                         tnr_native_count_others("tenure timers\ntenure marker\ntenure tracer\n")};
    tnr_with_world_lock(self, examine, &e);
    /* An abandoned fiber or a finalizer may have what the others wait for. */
    if (e.found && deadlock.when_collected != switches) {
        deadlock.when_collected = switches;
        deadlock.when_examined = 0;
        tnr_collect(&self->public, TNR_COLLECT_FULL);
    } else if (e.found && e.callback) {
        e.callback(&self->public, text, e.data);
    } else if (e.found) {
        print_report(text);
    }
}

void tnr_deadlock_close(void)
{
    deadlock = (__typeof__(deadlock)){0};
}
