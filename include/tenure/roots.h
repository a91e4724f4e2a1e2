/* References from outside the heap. Stacks and registers are found without help. Static variables,
 * thread-local variables and memory from malloc are not: they need one of these. Roots need no
 * barrier, but see tnr_share_stack for another fiber's locals. */
#ifndef TENURE_ROOTS_H
#define TENURE_ROOTS_H

#include <tenure/kind.h>
#include <tenure/record.h>

TNR_BEGIN_DECLARATIONS

/* Makes `size` bytes of slots, all of one type and already valid, roots until they are removed.
 * Every collection reads them. */
TNR_API tnr_status tnr_add_roots(tnr_thread *self, void *start, size_t size, tnr_slot_type type);
TNR_API tnr_status tnr_remove_roots(tnr_thread *self, void *start);

/* Has every collection call scanner(visitor, data), with the world stopped and under the rules of
 * tnr_trace_function, for roots such as an interpreter's stack. Threads stop anywhere, so what it
 * reads must be consistent at each instruction, or be changed in a pseudo-atomic section. `data`
 * identifies it and is not null. */
typedef void tnr_root_scanner(tnr_visitor *visitor, void *data);
TNR_API tnr_status tnr_add_root_scanner(tnr_thread *self, tnr_root_scanner *scanner, void *data);
TNR_API tnr_status tnr_remove_root_scanner(tnr_thread *self, void *data);

/* One root at an address that lasts. Its object may move. Any attached thread may use it. */
typedef struct tnr_handle tnr_handle;

/* A handle for a pointer, or for a tagged value. Null on failure. */
TNR_API tnr_handle *tnr_handle_new(tnr_thread *self, const void *pointer);
TNR_API tnr_handle *tnr_handle_new_value(tnr_thread *self, tnr_value value);
TNR_API void tnr_handle_set(tnr_thread *self, tnr_handle *handle, const void *pointer);
TNR_API void tnr_handle_set_value(tnr_thread *self, tnr_handle *handle, tnr_value value);
TNR_API tnr_status tnr_handle_free(tnr_thread *self, tnr_handle *handle);

TNR_INLINE tnr_value tnr_handle_get_value(const tnr_handle *handle)
{
    /* Pairs with the store in tnr_handle_set_value. */
    return __atomic_load_n((const tnr_value *)(const void *)handle, __ATOMIC_ACQUIRE);
}

TNR_INLINE void *tnr_handle_get(const tnr_handle *handle)
{
    return (void *)tnr_handle_get_value(handle);
}

/* Keeps the object that `address` points into alive and in place until as many unpins. An address
 * outside the heap needs no pin, and is accepted. */
TNR_API tnr_status tnr_pin(tnr_thread *self, const void *address);
TNR_API tnr_status tnr_unpin(tnr_thread *self, const void *address);

TNR_END_DECLARATIONS

#endif
