#include "base/vector.h"

#include "base/memory.h"

void *vector_grow(struct vector_space *space, void *items, size_t used, size_t extra)
{
    size_t capacity = items ? (size_t)(space->end - space->start) : 0;
    if (items && items != space->start)
        memmove(space->start, items, used);

    /* Half the space is left free, so that a queue slides down only now and then. */
    size_t wanted = MAX(MAX(2 * used, used + extra), 64);
    if (wanted > capacity) {
        space->start = reallocate(space->start, wanted);
        space->end = space->start + wanted;
    }
    return space->start;
}
