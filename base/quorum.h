#pragma once

#include <stddef.h>
#include <stdint.h>

/* The highest value that at least `quorum` of the few `values` have reached, or 0. */
static inline uint64_t quorum_value(const uint64_t *values, size_t count, size_t quorum)
{
    uint64_t best = 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i] <= best)
            continue;
        size_t reached = 0;
        for (size_t j = 0; j < count; j++)
            reached += values[j] >= values[i];
        if (reached >= quorum)
            best = values[i];
    }
    return best;
}
