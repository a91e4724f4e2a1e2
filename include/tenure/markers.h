/* How <tenure/exact.h> marks a call for gcc and clang.
 *
 * Each reference goes through an asm before the call, which makes it a value of its own, and one
 * after it, which may have changed it. The second leaves a record in the section tenure_maps:
 *
 *     int32    the asm's address, relative to this field
 *     uint8    its index in the list; or, for the last asm of a call, the count of references
 *     uint8    a tnr_slot_type; or TNR_RAW for the last
 *     uint16   for the last: the words of arguments, if any may be on the stack
 *     string   the operand, as the assembler would see it
 *
 * A note with the name "Tenure" has the section's bounds, so it is found in a stripped file.
 */
#ifndef TENURE_MARKERS_H
#define TENURE_MARKERS_H

#include <tenure/each.h>

/* Or -pedantic would warn of __VA_OPT__. */
#pragma GCC system_header

__asm__(".ifndef .Ltenure_note\n"
        ".pushsection tenure_maps, \"aR\"\n"
        ".popsection\n"
        ".pushsection .note.tenure, \"aGR\", %note, tenure_note, comdat\n"
        ".hidden __start_tenure_maps\n"
        ".hidden __stop_tenure_maps\n"
        ".balign 4\n"
        ".Ltenure_note: .long 7, 8, 1\n"
        ".asciz \"Tenure\\0\"\n"
        ".long __start_tenure_maps - ., __stop_tenure_maps - .\n"
        ".popsection\n"
        ".endif");

#define TNR_TEXT_(text) TNR_TEXT_NOW_(text)
#define TNR_TEXT_NOW_(text) #text

/* clang would merge two asms that have the same text. */
#define TNR_RECORD_(first, second, third, operand)                                       \
    "1:\n.pushsection tenure_maps, \"aR?\"\n.long 1b - .\n.byte " first ", " second "\n" \
    ".short " third "\n.asciz \"" operand "\"\n.popsection /* " TNR_TEXT_(__COUNTER__) " */\n"

/* Given the choice, clang always takes memory. */
#ifdef __clang__
#define TNR_PLACE_ "+r"
#else
#define TNR_PLACE_ "+rm"
#endif

#define TNR_OPEN_(unused, index, reference) \
    TNR_CHECK_(reference) __asm__ __volatile__ __inline__("" : TNR_PLACE_(reference));
#define TNR_CLOSE_(unused, index, reference)                              \
    __asm__ __volatile__ __inline__(TNR_RECORD_(#index, "%c1", "0", "%0") \
                                    : TNR_PLACE_(reference)               \
                                    : "i"(TNR_TYPE_OF_(reference)));

/* An argument of over two words is never in registers, and one that is aligned to two may not be.
 */
#define TNR_WORDS_OF_(unused, index, argument) +TNR_WORDS_IN_(__typeof__((void)0, (argument)))
#define TNR_WORDS_IN_(type)                                 \
    ((sizeof(type) + sizeof(void *) - 1) / sizeof(void *) + \
     (sizeof(type) > 2 * sizeof(void *) || __alignof__(type) > sizeof(void *)) * 8)
#define TNR_ARGUMENT_WORDS_(...) (0 __VA_OPT__(TNR_EACH_(TNR_WORDS_OF_, , __VA_ARGS__)))

/* A function that was inlined would pass its map off as that of its caller's frame. Neither
 * compiler copies a function that keeps the address of a label. clang must also believe that the
 * label can be reached, and is kept; gcc would then fail to link a function that it has dropped. */
#ifdef __clang__
#define TNR_KEPT_ used
#define TNR_NEVER_(callee) TNR_UNLIKELY(!(callee))
#else
#define TNR_KEPT_ unused
#define TNR_NEVER_(callee) 0
#endif
#define TNR_FORBID_INLINING_(id)                                                   \
    if (TNR_NEVER_(TNR_JOIN_(id, callee))) {                                       \
        static const void *const TNR_JOIN_(id, place) __attribute__((TNR_KEPT_)) = \
            __extension__ && TNR_JOIN_(id, never);                                 \
        TNR_JOIN_(id, never) : __builtin_trap();                                   \
    }

/* The call goes through a pointer that the compiler cannot see into, so it is a real one, and stays
 * between the asms. The nop keeps any label from sharing the last record's address. */
#define TNR_AROUND_(id, before, function, arguments, ...)                    \
    __typeof__(&*(function)) TNR_JOIN_(id, callee) = (function);             \
    TNR_EACH_(TNR_OPEN_, __VA_ARGS__)                                        \
    __asm__ __volatile__("" : "+r"(TNR_JOIN_(id, callee)) : : "memory");     \
    TNR_FORBID_INLINING_(id)                                                 \
    before TNR_JOIN_(id, callee) arguments;                                  \
    TNR_EACH_(TNR_CLOSE_, __VA_ARGS__)                                       \
    __asm__ __volatile__ __inline__(TNR_RECORD_("%c0", "0", "%c1", "") "nop" \
                                    :                                        \
                                    : "i"(TNR_COUNT_(__VA_ARGS__)),          \
                                      "i"(TNR_ARGUMENT_WORDS_ arguments)     \
                                    : "memory");

#endif
