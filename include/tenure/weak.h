/* References that do not keep their objects alive, identity hashes, and finalizers. */
#ifndef TENURE_WEAK_H
#define TENURE_WEAK_H

#include <tenure/kind.h>
#include <tenure/record.h>

TNR_BEGIN_DECLARATIONS

/* All three are heap objects that never move. Keep them in pointer slots. */
typedef struct tnr_weak tnr_weak;
typedef struct tnr_weak_queue tnr_weak_queue;
typedef struct tnr_finalizer tnr_finalizer;

/* An ephemeron keeps its value alive only for as long as something else keeps its key alive. When
 * the key dies it breaks: key and value become zero. A key that is not in the heap never dies. */
typedef struct {
    tnr_value key, value;
    tnr_slot_type key_type, value_type; /* TNR_POINTER or TNR_VALUE; the value may be TNR_RAW */
    tnr_weak_queue *queue;              /* if not null, the ephemeron is put there when it breaks */
    uintptr_t note;                     /* raw, and kept when it breaks: a table's hash, say */
} tnr_ephemeron_spec;

/* A weak reference is an ephemeron with no value. Each returns null on failure. Collects. */
TNR_API tnr_weak *tnr_weak_new(tnr_thread *self, const void *object);
TNR_API tnr_weak *tnr_ephemeron_new(tnr_thread *self, const tnr_ephemeron_spec *spec);
TNR_API tnr_weak_queue *tnr_weak_queue_new(tnr_thread *self);

/* The key as a pointer, or as it was given. While the caller holds that, it does not break.
 * A null `weak` reads as a broken one. */
TNR_API void *tnr_weak_get(const tnr_weak *weak);
TNR_API tnr_value tnr_weak_key(const tnr_weak *weak);
TNR_API tnr_value tnr_weak_value(const tnr_weak *weak);
TNR_API uintptr_t tnr_weak_note(const tnr_weak *weak);
TNR_API bool tnr_weak_is_broken(const tnr_weak *weak);

/* Returns false, and does nothing, if it has broken or an argument is bad. */
TNR_API bool tnr_weak_set_value(tnr_thread *self, tnr_weak *weak, tnr_value value);

/* Takes a broken ephemeron off a queue, or returns null. Only those that were still reachable when
 * they broke are sure to come. */
TNR_API tnr_weak *tnr_weak_queue_pop(tnr_thread *self, tnr_weak_queue *queue);

/* A well-mixed number that stays the same for an object's life, wherever it moves and whichever
 * address inside it is given. For an address outside the heap, it depends on that address. */
TNR_API uint32_t tnr_identity_hash(const void *object);

/* Has function(a thread, the object, data) called once, after the object has become unreachable and
 * the weak references to it have broken. It runs on the finalizer thread or in tnr_run_finalizers,
 * never inside an allocation, in no order, and with interrupts disabled. It may do anything but end
 * the finalizer thread, such as keep the object or register it again. `data` may be a reference,
 * which stays alive until then, so it must not lead to the object. Returns null on failure.
 * Collects. */
typedef void tnr_finalizer_function(tnr_thread *self, void *object, void *data);
TNR_API tnr_finalizer *tnr_finalize(tnr_thread *self, void *object,
                                    tnr_finalizer_function *function, void *data);

/* Returns true if that kept it from running, and false if it has begun or was cancelled before. */
TNR_API bool tnr_cancel_finalizer(tnr_thread *self, tnr_finalizer *finalizer);

/* Runs the finalizers that are due on this thread, and returns how many. Unwinds. */
TNR_API size_t tnr_run_finalizers(tnr_thread *self);

TNR_END_DECLARATIONS

#endif
