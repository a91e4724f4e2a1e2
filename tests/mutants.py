"""Breaks the runtime on purpose, one step at a time, and checks that a test notices each."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple


class Mutant(NamedTuple):
    name: str
    test: str
    file: str
    before: str
    after: str


ATOMIC = "include/tenure/pseudo_atomic.h"
BINDINGS = "include/tenure/bindings.h"
DISPATCH = "src/fiber/dispatch.c"
LAYER = "libs/libgc/"
ROOT_SET = "src/collect/root_set.c"
WALK = "src/roots/walk.c"
WORLD = "src/thread/world.c"

MUTANTS = [
    Mutant("allocation is not atomic", "stepping", ATOMIC, "self->in_sequence = 1;", "(void)self;"),
    Mutant("a sequence checks before it ends", "stepping", ATOMIC,
           "self->in_sequence = 0;\n    tnr_atomic_check(self);",
           "bool due = tnr_is_interrupted(self); TNR_SIGNAL_FENCE(); self->in_sequence = 0;"
           "if (due) tnr_atomic_check(self);"),
    Mutant("a section checks before it ends", "stepping", ATOMIC,
           "self->atomic_depth--;\n    tnr_atomic_check(self);",
           "bool due = tnr_is_interrupted(self); TNR_SIGNAL_FENCE(); self->atomic_depth--;"
           "if (due) tnr_atomic_check(self);"),
    Mutant("sections do not nest", "stepping", ATOMIC,
           "self->atomic_depth--;", "self->atomic_depth = 0;"),
    Mutant("the barrier lets go of the value", "stepping", "include/tenure/barrier.h",
           '"r"(slot), "r"(stored))', '"r"(slot)); (void)stored'),
    Mutant("a card and its block are dirtied apart", "stepping", "src/collect/barrier.c",
           "tnr_atomic_begin(self);\n    if (!a || !log_store(&a->stores, slot))\n"
           "        remember_store(slot);\n    tnr_atomic_end(self);",
           "(void)a; remember_store(slot);"),
    Mutant("tracers copy without claiming", "tracing", "src/collect/evacuate.c",
           "!tnr_work_is_shared ||", "true ||"),
    Mutant("dropped work is forgotten", "tracing", "src/collect/tracer.c",
           "t->pile->dropped = true;", ";"),
    Mutant("any cell is an object", "moving", "src/collect/ambiguous.h",
           " && is_object(cell.span, cell.index)", ""),
    Mutant("ambiguous cells do not pin", "shadow", "src/collect/condemn.c",
           "cell.span->marks[cell.index] |= PINNED;", ";"),
    Mutant("callee-saved registers are missed", "registers", WORLD, "__builtin_unwind_init();", ""),
    Mutant("the red zone is missed", "registers", WORLD, " - CPU_RED_ZONE", ""),
    Mutant("fake frames are missed", "roots", "src/platform/sanitizer.h",
           "? __asan_get_current_fake_stack() :", "? NULL :"),
    Mutant("a thread parks with a signal on its way", "threads", WORLD,
           "while (!change_state(self, RUNNING, PARKED))\n        tnr_honour_stop(self);",
           "atomic_fetch_or(&self->state, PARKED); tnr_futex_wake(&self->state, 1);"),
    Mutant("a thread unparks during a stop", "shadow", WORLD,
           "if (change_state(self, PARKED, RUNNING))\n            return;",
           "if (atomic_fetch_and(&self->state, STOP_REQUESTED))\n            return;"),
    Mutant("a deferred signal is dropped", "pseudo_atomic", "src/platform/signals.c",
           "if (!tnr_signal_repeat(info))", "if (false)"),
    Mutant("locking is not atomic", "interrupt_stepping", "include/tenure/sync.h",
           "tnr_sequence_begin(self);\n        tnr_held_lock *held = self->held_top;",
           "tnr_held_lock *held = self->held_top;"),
    Mutant("unlocking is not atomic", "interrupt_stepping", "include/tenure/sync.h",
           "tnr_sequence_begin(self);\n        tnr_held_lock *held = self->held_top - 1;",
           "tnr_held_lock *held = self->held_top - 1;"),
    Mutant("binding is not atomic", "interrupt_stepping", BINDINGS,
           "tnr_sequence_begin(self);", ""),
    Mutant("unbinding pops first", "interrupt_stepping", BINDINGS,
           "*bound.entry = bound.shadowed;",
           "self->binding_top = bound.binding; TNR_SIGNAL_FENCE(); *bound.entry = bound.shadowed;"),
    Mutant("a cleanup can be interrupted", "interrupt_stepping", "src/control/frames.c",
           "    cleanup(self, argument);",
           "self->interrupts_disabled--; cleanup(self, argument); self->interrupts_disabled++;"),
    Mutant("the runtime can be interrupted", "interrupt_stepping", "src/sync/rwlock.c",
           "tnr_add_held(task_of(self), lock, how);",
           "step_out_of_runtime(thread_of(self)); tnr_add_held(task_of(self), lock, how);"
           "enter_runtime(thread_of(self));"),
    Mutant("libc can be interrupted", "interrupts", "src/control/interruptible.c",
           "if (range_has(i, instruction))", "if (instruction)"),
    Mutant("an interrupt's signal enters a blocking call", "interrupts", WORLD,
           "    tnr_absorb_nudges(self);\n    void *result", "    void *result"),
    Mutant("last interrupts are dropped", "interrupts", "src/control/lifecycle.c",
           "tnr_run_last_interrupts(self);", ""),
    Mutant("a woken thread forgets the others", "sync", "src/sync/mutex.c",
           "mine |= CONTENDED;", ""),
    Mutant("host signals are counted without atomics", "host_signals", "src/control/host_signals.c",
           "r->waiting++;", "size_t seen = r->waiting; sched_yield(); r->waiting = seen + 1;"),
    Mutant("fork leaves runs open", "host_signals", "src/runtime/fork.c",
           "tnr_allocators_settle(true);\n    tnr_pacing_hold", "tnr_pacing_hold"),
    Mutant("overflow is thrown out of malloc", "traps", "src/control/traps.c",
           "wanted && tnr_is_interruptible(tnr_context_instruction(context))", "wanted"),
    Mutant("a concurrent mark ignores stores", "shadow", "src/collect/stopped.c",
           "tnr_cycle_note_stores();", ""),
    Mutant("a concurrent mark reads the roots once", "shadow", "src/collect/cycle.c",
           "tnr_trace_roots(t, true);", ""),
    Mutant("a minor collection ignores the logs", "cycle", "src/collect/stopped.c",
           "tnr_push_logged_slots(first);", ""),
    Mutant("a mark ignores the logs", "cycle", "src/collect/cycle.c",
           "tnr_push_logged_slots(t);", ""),
    Mutant("threads mark during a fork", "cycle", "src/runtime/fork.c",
           "tnr_pacing_hold(true);", ""),
    Mutant("an untraced pause frees held bytes", "cycle", "src/collect/sweep.c",
           "QUARANTINE_MASK) != 0) & PINNED", "QUARANTINE_MASK) != 0) & 0"),
    Mutant("foreign memory is not paced", "cycle", "src/collect/collector.c",
           "tnr_pay_for(thread_of(self), (size_t)bytes);", ";"),
    Mutant("woken ephemerons fill the stack", "weak", "src/collect/ephemerons.c",
           "depth_of(t) > STACK_ENTRIES - WINDOW", "false"),
    Mutant("sorted finalizers are not reached", "weak", "src/collect/finalizers.c",
           "tnr_visit(&t->visitor, &list->first);", ""),
    Mutant("a key is marked with nobody watching", "weak", "src/collect/trace.c",
           "t->top = mark_delayed(t, t->top); /* or", "/* or"),
    Mutant("libgc: a thread ends with its coroutine's stack", "libgc_threads", LAYER + "threads.c",
           "thread_of(c->self)->stack = c->own_stack;", ""),
    Mutant("libgc: a thread leaves before its destructors", "libgc_threads", LAYER + "threads.c",
           "!is_ending;", "0;"),
    Mutant("libgc: a collection can be cancelled", "libgc_threads", LAYER + "collection.c",
           "PTHREAD_CANCEL_DISABLE", "PTHREAD_CANCEL_ENABLE"),
    Mutant("libgc: a library goes while it is scanned", "libgc_threads", LAYER + "roots.c",
           "dl_iterate_phdr(call_held, &call);",
           "(void)call_held; dl_iterate_phdr(add_library, NULL); call.value = function(argument);"),
    Mutant("libgc: freed cells outlast a collection", "libgc_threads", LAYER + "allocate.c",
           "*list = NULL;", ";"),
    Mutant("libgc: a handler's signal stack is overlooked", "libgc_threads", WORLD,
           "is_on_stack(self->stack, stack_pointer);", "true;"),
    Mutant("libgc: the signal that suspends can be masked", "libgc_threads", LAYER + "pthreads.c",
           "sigdelset(&allowed, layer_settings.thr_restart_signal);", ""),
    Mutant("libgc: results are not roots", "libgc_threads", LAYER + "collection.c",
           "layer_visit_results(&first->visitor);", ""),
    Mutant("fibers: a switch is not atomic", "fiber_stepping", DISPATCH,
           "w = tnr_cpu_switch(&self->suspended_at, next->suspended_at, w);",
           "self->public.atomic_depth = 0;"
           "w = tnr_cpu_switch(&self->suspended_at, next->suspended_at, w);"
           "self->public.atomic_depth = 1;"),
    Mutant("fibers: a stop stays with the one that left", "fiber_stepping", DISPATCH,
           "if (left->public.interrupted)", "if (false)"),
    Mutant("fibers: one that runs stays aged", "fiber_roots", DISPATCH, "touch(next);", ""),
    Mutant("fibers: errno stays with the worker", "migration", DISPATCH,
           "*w->error_number = error_number;", "(void)error_number;"),
    Mutant("fibers: errno's address is kept", "migration", "include/tenure/fiber.h",
           "#define errno (*tnr_errno_address())", "#define errno (*__errno_location())"),
    Mutant("fibers: the signal stack migrates", "migration", "src/control/delivery.c",
           "detach_from_signal_stack(copy);", "(void)copy;"),
    Mutant("fibers: a preempted one is not tied", "scheduling", "src/control/delivery.c",
           "self->thread.unexpected_depth += !waiting;", "waiting = true;"),
    Mutant("fibers: an early wake-up is lost", "fiber_stepping", DISPATCH,
           "            tnr_make_ready(left);", "            record_of(left)->wakeup = SUSPENDED;"),
    Mutant("fibers: a receiver stays aged", "fiber_roots", "src/sync/channel.c",
           "touch(partner);", ""),
    Mutant("fibers: an interrupt's target stays aged", "fiber_roots", "src/control/interrupts.c",
           "touch(&target->thread);", ""),
    Mutant("fibers: the mark is not handed the recent", "fiber_roots", "src/collect/cycle.c",
           "tnr_push_fibers(t, true);", ""),
    Mutant("fibers: one in doubt pins nothing", "fiber_roots", ROOT_SET,
           "pin_from_word(tracer_of(reader)->view, value);", "(void)reader, (void)value;"),
    Mutant("fibers: a minor collection reads all", "fiber_roots", ROOT_SET,
           "tnr_each_fiber(recent, reach_or_pin_stack", "tnr_each_fiber(false, reach_or_pin_stack"),
    Mutant("fibers: an ending one does not wait for a finder", "fibers", "src/control/registry.c",
           "self->thread.is_fiber && !self->is_known", "self->thread.is_fiber"),
    Mutant("fibers: a select is claimed twice", "channels", "src/sync/channel.c",
           "atomic_compare_exchange_strong(&w->selection->chosen, &none, w)",
           "(none = w->selection->chosen = w)"),
    Mutant("fibers: a select queues without looking", "channels", "src/sync/select.c",
           "ready = is_ready(&cases[i], &queued->selection);", "(void)is_ready;"),
    Mutant("fibers: a loan ends with any mutex", "scheduling", "src/sync/mutex.c",
           "tnr_set_inherited(self, highest);", "tnr_set_inherited(self, TNR_LOWEST_PRIORITY);"),
    Mutant("fibers: a loan is not passed on", "scheduling", "src/control/wait.c",
           "self->priority != priority ||", "priority == 99 ||"),
    Mutant("fibers: a seat with tied ones changes hands", "scheduling", "src/fiber/blocking.c",
           "!w->seat->tied &&", ""),
    Mutant("fibers: a child inherits a channel's waiters", "fibers", "src/runtime/fork.c",
           "tnr_channels_forget_waiters();", ""),
    Mutant("fibers: a shared stack is aged", "fiber_roots", "src/roots/fibers.c",
           "if (t->shares_stack)", "if (false)"),
    Mutant("fibers: a delayed mark wakes none", "fiber_roots", "src/collect/trace.c",
           "t->top = mark_delayed(t, t->top); /* a mark that lands", "/*"),
    Mutant("fibers: a reused number keeps its waiter", "io", "src/fiber/poller.c",
           "w->files++;", "w->files = 1;"),
    Mutant("fibers: they are preempted in libc", "storm", "src/control/delivery.c",
           "else if (tnr_is_interruptible(tnr_context_instruction(context)))", "else if (true)"),
    Mutant("exact: slots are updated before all pins are known", "exact", ROOT_SET,
           "!tnr_pile_add(&frame_slots, &(work_entry){(char *)slot, type}, 1))",
           "(tnr_trace_slot(&t->visitor, slot, type), false))"),
    Mutant("exact: a marked function is inlined", "exact", "include/tenure/markers.h",
           "    TNR_FORBID_INLINING_(id) ", " "),
    Mutant("exact: setjmp is overlooked", "exact", WALK,
           "if (map->form == TNR_FRAME_COPIES_REGISTERS)", "if (false)"),
    Mutant("exact: a local's address is overlooked", "exact", "libs/stackmap/analysis.c",
           "f->exposes_frame |= exposes_frame(", "(void)exposes_frame("),
    Mutant("exact: stack arguments are overlooked", "exact", WALK,
           "map->argument_size && !callee_is_exact", "false && callee_is_exact"),
    Mutant("exact: a conservative frame's registers are overlooked", "exact", WALK,
           "read_register(scan, frame->registers[map->saved[i].number]);", ";"),
    Mutant("exact: a replaced library keeps its maps", "exact", "libs/stackmap/source.c",
           "return !s->bytes ||", "return true ||"),
    Mutant("exact: a child asks the loader", "exact", "libs/stackmap/source.c",
           "is_forked = true;", "is_forked = false;"),
    Mutant("exact: a table of jumps is not followed", "exact", "libs/stackmap/analysis.c",
           "if (f->jumps_by_table)", "if (false)"),
    Mutant("exact: a stopped frame is taken for a call", "exact_stepping", WALK,
           "tnr_frames->find(address, false, stop)", "tnr_frames->find(address, true, stop)"),
]


def run(*command: str | Path) -> int:
    return subprocess.run(command, capture_output=True, check=False).returncode


def is_caught(mutant: Mutant, tree: Path) -> bool:
    path = tree / mutant.file
    original = path.read_text(encoding="utf-8")
    if mutant.before not in original:
        sys.exit(f"{mutant.name}: {mutant.file} no longer has the text to replace")
    sanitize = "address" if "sanitizer" in mutant.file else ""
    build = tree / f"build-{sanitize}"
    path.write_text(original.replace(mutant.before, mutant.after, 1), encoding="utf-8")
    options = ["-DTENURE_TESTS=ON", "-DTENURE_TEST_TIMEOUT=45", f"-DTENURE_SANITIZE={sanitize}"]
    if run("cmake", "-S", tree, "-B", build, *options) \
            or run("cmake", "--build", build, "-j", "4", "--target", f"test_{mutant.test}"):
        sys.exit(f"{mutant.name}: does not build")
    path.write_text(original, encoding="utf-8")
    return run("ctest", "--test-dir", build, "-R", f"^{mutant.test}$") != 0


def main() -> int:
    chosen = [mutant for mutant in MUTANTS if all(word in mutant.name for word in sys.argv[1:])]
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder) / "tenure"
        shutil.copytree(Path(__file__).parent.parent, tree,
                        ignore=shutil.ignore_patterns("build", ".git"))
        missed = 0
        for mutant in chosen:
            caught = is_caught(mutant, tree)
            print(f"{'caught' if caught else 'MISSED'}: {mutant.name}", flush=True)
            missed += not caught
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
