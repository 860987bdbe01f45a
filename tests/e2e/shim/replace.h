/* Standing in for functions of the C library. */
#pragma once

#include <dlfcn.h>

_Static_assert(sizeof(long) == 8, "one function serves as both NAME and NAME64");

#define REPLACE(name, function)                                                                    \
    extern __typeof__(function) replaced_##name __asm__(#name)                                     \
        __attribute__((alias(#function), visibility("default")))

#define REPLACE_WITH_64(name, function)                                                            \
    REPLACE(name, function);                                                                       \
    REPLACE(name##64, function)

/* Looked up on first use, because other libraries' constructors may run before ours. */
#define REAL(name)                                                                                 \
    __extension__({                                                                                \
        static void *_Atomic found;                                                                \
        if (!found)                                                                                \
            found = dlsym(RTLD_NEXT, #name);                                                       \
        (__typeof__(&(name)))found;                                                                \
    })
