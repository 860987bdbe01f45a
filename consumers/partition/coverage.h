/* Which ranges of keys a node's store has, and how far into the log. It is kept by range and not by
 * partition, so it still holds after any splits and merges that the node has missed. */
#pragma once

#include "consumers/partition/keys.h"

#define COVERAGE_KEY slice_borrow("#", 1)

/* Any higher value is one more than a position: the range has every change below that. */
enum { COVERS_NOTHING, COVERS_SCRAPS };

struct coverage_step {
    char *from;
    uint64_t value;
};

/* All zero covers nothing. */
struct coverage {
    VECTOR(struct coverage_step) steps;
};

void coverage_set(struct coverage *coverage, const struct key_range *range, uint64_t value);
uint64_t coverage_lowest(const struct coverage *coverage, const struct key_range *range);
uint64_t coverage_highest(const struct coverage *coverage, const struct key_range *range);

void coverage_encode(const struct coverage *coverage, byte_vector *out);
void coverage_decode(struct coverage *coverage, struct slice bytes);
void coverage_free(struct coverage *coverage);
