#pragma once

#include <stddef.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Unlike those of <sys/param.h>, these evaluate each argument once, and can be nested. */
#define MIN(a, b) CHOOSE(a, <, b, __COUNTER__)
#define MAX(a, b) CHOOSE(a, >, b, __COUNTER__)
#define CHOOSE(a, comparison, b, unique) CHOOSE_AS(a, comparison, b, unique)
#define CHOOSE_AS(a, comparison, b, unique)                                                        \
    __extension__({                                                                                \
        __typeof__((a) + (b)) left_##unique = (a), right_##unique = (b);                           \
        left_##unique comparison right_##unique ? left_##unique : right_##unique;                  \
    })

static inline size_t round_up(size_t size, size_t multiple)
{
    return (size + multiple - 1) / multiple * multiple;
}
