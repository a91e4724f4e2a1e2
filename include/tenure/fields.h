/* Turns the names of a struct's members into tnr_field initialisers. */
#ifndef TENURE_FIELDS_H
#define TENURE_FIELDS_H

#include <tenure/base.h>

/* Or -pedantic would warn of __VA_OPT__. */
#pragma GCC system_header

/* One initialiser, and one for each of up to 32 members, each followed by a comma. */
#define TNR_FIELD(type, member)                                                \
    {                                                                          \
        offsetof(type, member), TNR_FIELD_SIZE_(((type *)0)->member),          \
            TNR_HOLDS_POINTERS_(((type *)0)->member) ? TNR_POINTER : TNR_VALUE \
    }
#define TNR_FIELDS(type, ...) \
    TNR_UP_TO_32_(type, __VA_ARGS__, , , , , , , , , , , , , , , , , , , , , , , , , , , , , , , , )

/* A member that is not made of single words would be misread, so it does not compile. */
#define TNR_FIELD_SIZE_(member)                                                                    \
    (sizeof(__typeof__(member)) + TNR_REQUIRE_(TNR_ELEMENT_SIZE_(member) == sizeof(void *),        \
                                               "a member that holds references must be one word, " \
                                               "or an array of words, and not _Atomic"))

#ifdef __cplusplus
extern "C++" {
#include <type_traits>
template <bool holds> struct tnr_requirement_ {
    static_assert(holds, "a member that holds references must be one word, or an array of words");
};
}
#define TNR_REQUIRE_(condition, message) (0 * sizeof(tnr_requirement_<(condition)>))
#define TNR_ELEMENT_TYPE_(member) std::remove_all_extents<decltype(member)>::type
#define TNR_HOLDS_POINTERS_(member) std::is_pointer<TNR_ELEMENT_TYPE_(member)>::value
#else
#define TNR_REQUIRE_(condition, message)     \
    (0 * sizeof(struct {                     \
         _Static_assert(condition, message); \
         char unused;                        \
     }))
#define TNR_IS_ARRAY_(member) \
    !__builtin_types_compatible_p(__typeof__(member), __typeof__((void)0, (member)))
#define TNR_ELEMENT_TYPE_(member) \
    __typeof__(*__builtin_choose_expr(TNR_IS_ARRAY_(member), (member), &(member)))
#define TNR_HOLDS_POINTERS_(member) \
    (__builtin_classify_type(*(TNR_ELEMENT_TYPE_(member) *)0) == __builtin_classify_type((void *)0))
#endif
#define TNR_ELEMENT_SIZE_(member) sizeof(TNR_ELEMENT_TYPE_(member))

#define TNR_IF_GIVEN_(type, ...) __VA_OPT__(TNR_FIELD(type, __VA_ARGS__), )
#define TNR_UP_TO_4_(type, a, b, c, d) \
    TNR_IF_GIVEN_(type, a) TNR_IF_GIVEN_(type, b) TNR_IF_GIVEN_(type, c) TNR_IF_GIVEN_(type, d)
#define TNR_UP_TO_8_(type, a, b, c, d, e, f, g, h, ...) \
    TNR_UP_TO_4_(type, a, b, c, d) TNR_UP_TO_4_(type, e, f, g, h) TNR_NO_MORE_(__VA_ARGS__)
#define TNR_UP_TO_16_(type, a, b, c, d, e, f, g, h, ...) \
    TNR_UP_TO_4_(type, a, b, c, d) TNR_UP_TO_4_(type, e, f, g, h) TNR_UP_TO_8_(type, __VA_ARGS__)
#define TNR_UP_TO_24_(type, a, b, c, d, e, f, g, h, ...) \
    TNR_UP_TO_4_(type, a, b, c, d) TNR_UP_TO_4_(type, e, f, g, h) TNR_UP_TO_16_(type, __VA_ARGS__)
#define TNR_UP_TO_32_(type, a, b, c, d, e, f, g, h, ...) \
    TNR_UP_TO_4_(type, a, b, c, d) TNR_UP_TO_4_(type, e, f, g, h) TNR_UP_TO_24_(type, __VA_ARGS__)
#define TNR_NO_MORE_(member, ...) TNR_REFUSE_(member)
#define TNR_REFUSE_(...) __VA_OPT__(tnr_takes_at_most_32_members_use_tnr_kind_define, )

#endif
