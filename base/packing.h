/* An array and the strings that it points to, in one allocation that the caller frees. */
#pragma once

#include <string.h>

#include "base/memory.h"

struct packing {
    void *items;
    char *next;
};

/* With room for each of these strings. */
static inline struct packing packing_start(size_t item_bytes, const char *const *strings,
                                           size_t string_count)
{
    size_t size = item_bytes + 1;
    for (size_t i = 0; i < string_count; i++)
        size += strlen(strings[i]) + 1;
    char *memory = reallocate(NULL, size);
    return (struct packing){memory, memory + item_bytes};
}

static inline const char *packing_add(struct packing *packing, const char *string)
{
    char *copy = packing->next;
    packing->next = stpcpy(copy, string) + 1;
    return copy;
}
