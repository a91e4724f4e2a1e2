/* Kinds: data that tells the collector where an object's references are.
 *
 * An object needs no header, because its address gives its kind. An object of all zeros is valid
 * in every kind. A reference may point anywhere inside its object, or outside the heap, where it is
 * left alone.
 */
#ifndef TENURE_KIND_H
#define TENURE_KIND_H

#include <tenure/fields.h>
#include <tenure/status.h>
#include <tenure/value.h>

TNR_BEGIN_DECLARATIONS

/* Zero is no kind. */
typedef uint32_t tnr_kind;

/* Arrays of any length, which exist from the start and never move. No slot type has the same
 * number, so using one for the other is an error. */
#define TNR_BYTES ((tnr_kind)4)    /* no references */
#define TNR_POINTERS ((tnr_kind)5) /* every word a TNR_POINTER */
#define TNR_VALUES ((tnr_kind)6)   /* every word a TNR_VALUE */
#define TNR_WORDS ((tnr_kind)7)    /* every word TNR_AMBIGUOUS */

typedef enum {
    TNR_RAW,      /* never a reference */
    TNR_POINTER,  /* a C pointer */
    TNR_VALUE,    /* a tnr_value, under the runtime's tagging */
    TNR_AMBIGUOUS /* anything: an object that it might refer to is kept, and kept in place */
} tnr_slot_type;

/* One slot, or an array of them. Offset and size are in bytes, and whole words. */
typedef struct {
    size_t offset, size;
    tnr_slot_type type;
} tnr_field;

/* A head of `size` bytes, then, unless element_size is zero, a tail of elements that repeat to the
 * end of the object. What no field covers is raw. */
typedef struct {
    size_t size;
    const tnr_field *fields;
    size_t field_count;
    size_t element_size;
    const tnr_field *element_fields;
    size_t element_field_count;
} tnr_layout;

/* Chooses an object's layout by `bits` bits, from `shift` up, of the word at `offset`. A new
 * object's header is zero until it is written, so layouts[0] must have no references. */
typedef struct {
    size_t offset;
    unsigned shift, bits;
    const tnr_layout *layouts;
    size_t layout_count;
} tnr_header;

/* An optimising compiler may reach p[i - low] through an address outside the object, which does not
 * pin it. So an object that C might index moves only if its kind says that this is safe. */
typedef enum {
    TNR_MOVES_IF_PLAIN, /* moves unless it has a tail, a callback, an array of references, or more
                           than 16 raw bytes in a row */
    TNR_MOVES,          /* the client indexes it only through TNR_AT, or under tnr_keep_alive */
    TNR_NEVER_MOVES
} tnr_mobility;

typedef struct tnr_visitor tnr_visitor;

/* Calls tnr_visit or tnr_visit_value on each reference of an object that has `size` usable bytes.
 * It runs on any thread, perhaps twice or on two threads for one object. It
 * must not allocate, lock or call malloc, and may follow a reference only after visiting it. */
typedef void tnr_trace_function(tnr_visitor *visitor, void *object, size_t size, void *data);

TNR_API void tnr_visit(tnr_visitor *visitor, void *pointer_slot);
TNR_API void tnr_visit_value(tnr_visitor *visitor, tnr_value *slot);

/* Give one of: a layout with fields; a header; or a callback, with a layout for the sizes alone. */
typedef struct {
    const char *name; /* for messages */
    tnr_layout layout;
    tnr_header header;
    tnr_trace_function *trace;
    void *trace_data;
    /* The callback visits only slots inside the object, all written through the barrier, and reads
     * only the object. It may then run while other threads change that. Otherwise it runs with the
     * world stopped, on every old object of the kind in every collection. */
    bool trace_is_pure;
    size_t alignment; /* a power of two up to 4096; zero means 16 */
    tnr_mobility mobility;
} tnr_kind_spec;

/* Copies the description and returns its kind, which lasts until shutdown. Returns zero on failure.
 * Any thread may call it. There can be about 65,000 kinds. */
TNR_API tnr_kind tnr_kind_define(const tnr_kind_spec *spec);

/* The kind of the live object that `address` points into, or zero if it is outside the heap. */
TNR_API tnr_kind tnr_kind_of(const void *address);

/* The start and the usable size of that object, or null and zero. */
TNR_API void *tnr_object_start(const void *address);
TNR_API size_t tnr_object_size(const void *address);

/* What the macros below call. Each tail element is one slot, unless it is raw. */
TNR_API tnr_kind tnr_kind_define_struct(const char *name, size_t alignment, tnr_mobility mobility,
                                        size_t size, const tnr_field *fields, size_t field_count,
                                        size_t element_size, tnr_slot_type element_type);

/* The kind of a struct, given up to 32 members that hold references: TNR_KIND(node, left, right).
 * A member that is a pointer, or an array of them, is a TNR_POINTER, and any other a TNR_VALUE. */
#define TNR_KIND(...) TNR_KIND_AS(TNR_MOVES_IF_PLAIN, __VA_ARGS__)
#define TNR_KIND_AS(mobility, type, ...) \
    TNR_STRUCT_KIND_(mobility, type, sizeof(type), 0, TNR_RAW, __VA_ARGS__)

/* The same for a struct that ends in a flexible array:
 * TNR_ARRAY_KIND(closure, captured, TNR_VALUE, code, name). */
#define TNR_ARRAY_KIND(...) TNR_ARRAY_KIND_AS(TNR_MOVES_IF_PLAIN, __VA_ARGS__)
#define TNR_ARRAY_KIND_AS(mobility, type, tail, slot_type, ...)                          \
    TNR_STRUCT_KIND_(mobility, type, offsetof(type, tail), sizeof(((type *)0)->tail[0]), \
                     slot_type, __VA_ARGS__)

#define TNR_STRUCT_KIND_(mobility, type, size, element_size, slot_type, ...)             \
    __extension__({                                                                      \
        const tnr_field tnr_fields_[] = {TNR_FIELDS(type, __VA_ARGS__){0, 0, TNR_RAW}};  \
        tnr_kind_define_struct(#type, __alignof__(type), mobility, size, tnr_fields_,    \
                               sizeof tnr_fields_ / sizeof(tnr_field) - 1, element_size, \
                               slot_type);                                               \
    })

TNR_END_DECLARATIONS

#endif
