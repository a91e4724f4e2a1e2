/* Applies a macro to each of a list of arguments, for the other headers. */
#ifndef TENURE_EACH_H
#define TENURE_EACH_H

#include <tenure/base.h>

/* TNR_EACH_(macro, context, items...) is macro(context, index, item) for up to 32 items. The
 * indexes count down to zero. */
#define TNR_EACH_(macro, ...) TNR_JOIN_(TNR_EACH_, TNR_COUNT_(__VA_ARGS__))(macro, __VA_ARGS__)
#define TNR_COUNT_(...)                                                                            \
    TNR_PICK_(__VA_ARGS__, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, \
              14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0)
#define TNR_PICK_(context, _1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, \
                  _17, _18, _19, _20, _21, _22, _23, _24, _25, _26, _27, _28, _29, _30, _31, _32, \
                  count, ...)                                                                     \
    count

#define TNR_EACH_0(m, c)
#define TNR_EACH_1(m, c, item) m(c, 0, item)
#define TNR_EACH_2(m, c, item, ...) m(c, 1, item) TNR_EACH_1(m, c, __VA_ARGS__)
#define TNR_EACH_3(m, c, item, ...) m(c, 2, item) TNR_EACH_2(m, c, __VA_ARGS__)
#define TNR_EACH_4(m, c, item, ...) m(c, 3, item) TNR_EACH_3(m, c, __VA_ARGS__)
#define TNR_EACH_5(m, c, item, ...) m(c, 4, item) TNR_EACH_4(m, c, __VA_ARGS__)
#define TNR_EACH_6(m, c, item, ...) m(c, 5, item) TNR_EACH_5(m, c, __VA_ARGS__)
#define TNR_EACH_7(m, c, item, ...) m(c, 6, item) TNR_EACH_6(m, c, __VA_ARGS__)
#define TNR_EACH_8(m, c, item, ...) m(c, 7, item) TNR_EACH_7(m, c, __VA_ARGS__)
#define TNR_EACH_9(m, c, item, ...) m(c, 8, item) TNR_EACH_8(m, c, __VA_ARGS__)
#define TNR_EACH_10(m, c, item, ...) m(c, 9, item) TNR_EACH_9(m, c, __VA_ARGS__)
#define TNR_EACH_11(m, c, item, ...) m(c, 10, item) TNR_EACH_10(m, c, __VA_ARGS__)
#define TNR_EACH_12(m, c, item, ...) m(c, 11, item) TNR_EACH_11(m, c, __VA_ARGS__)
#define TNR_EACH_13(m, c, item, ...) m(c, 12, item) TNR_EACH_12(m, c, __VA_ARGS__)
#define TNR_EACH_14(m, c, item, ...) m(c, 13, item) TNR_EACH_13(m, c, __VA_ARGS__)
#define TNR_EACH_15(m, c, item, ...) m(c, 14, item) TNR_EACH_14(m, c, __VA_ARGS__)
#define TNR_EACH_16(m, c, item, ...) m(c, 15, item) TNR_EACH_15(m, c, __VA_ARGS__)
#define TNR_EACH_17(m, c, item, ...) m(c, 16, item) TNR_EACH_16(m, c, __VA_ARGS__)
#define TNR_EACH_18(m, c, item, ...) m(c, 17, item) TNR_EACH_17(m, c, __VA_ARGS__)
#define TNR_EACH_19(m, c, item, ...) m(c, 18, item) TNR_EACH_18(m, c, __VA_ARGS__)
#define TNR_EACH_20(m, c, item, ...) m(c, 19, item) TNR_EACH_19(m, c, __VA_ARGS__)
#define TNR_EACH_21(m, c, item, ...) m(c, 20, item) TNR_EACH_20(m, c, __VA_ARGS__)
#define TNR_EACH_22(m, c, item, ...) m(c, 21, item) TNR_EACH_21(m, c, __VA_ARGS__)
#define TNR_EACH_23(m, c, item, ...) m(c, 22, item) TNR_EACH_22(m, c, __VA_ARGS__)
#define TNR_EACH_24(m, c, item, ...) m(c, 23, item) TNR_EACH_23(m, c, __VA_ARGS__)
#define TNR_EACH_25(m, c, item, ...) m(c, 24, item) TNR_EACH_24(m, c, __VA_ARGS__)
#define TNR_EACH_26(m, c, item, ...) m(c, 25, item) TNR_EACH_25(m, c, __VA_ARGS__)
#define TNR_EACH_27(m, c, item, ...) m(c, 26, item) TNR_EACH_26(m, c, __VA_ARGS__)
#define TNR_EACH_28(m, c, item, ...) m(c, 27, item) TNR_EACH_27(m, c, __VA_ARGS__)
#define TNR_EACH_29(m, c, item, ...) m(c, 28, item) TNR_EACH_28(m, c, __VA_ARGS__)
#define TNR_EACH_30(m, c, item, ...) m(c, 29, item) TNR_EACH_29(m, c, __VA_ARGS__)
#define TNR_EACH_31(m, c, item, ...) m(c, 30, item) TNR_EACH_30(m, c, __VA_ARGS__)
#define TNR_EACH_32(m, c, item, ...) m(c, 31, item) TNR_EACH_31(m, c, __VA_ARGS__)

#endif
