/* The versions have the same size, but keep the reference and the number in opposite places. */
#include <tenure/exact.h>

TNR_API uintptr_t hold(void *object, uintptr_t number, void (*collect)(void), void **moved);

uintptr_t hold(void *object, uintptr_t number, void (*collect)(void), void **moved)
{
    void *first = VERSION == 1 ? object : (void *)number;
    void *second = VERSION == 1 ? (void *)number : object;
    __asm__("" : "+r"(first), "+r"(second));
#if VERSION == 1
    TNR_CALL_VOID(collect, (), first);
#else
    TNR_CALL_VOID(collect, (), second);
#endif
    __asm__("" : "+r"(first), "+r"(second));
    *moved = VERSION == 1 ? first : second;
    return (uintptr_t)(VERSION == 1 ? second : first);
}
