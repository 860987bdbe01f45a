/* Erasure codes, on ISA-L. A code's pieces are its data fragments, then its parities. Plain copies
 * are the code with one data fragment, so that nothing else need tell the two apart. */
#pragma once

#include "wire/extents.h"

/* Computes some pieces from others, a stretch of each at a time. */
struct recipe {
    uint8_t sources[PIECES_MAX];
    size_t source_count, target_count;
    bool is_copy; /* Each target equals the one source. */
    uint8_t tables[32 * DATA_PIECES_MAX * PARITY_PIECES_MAX];
};

/* All the parities, from the data fragments. */
void recipe_for_parities(struct recipe *recipe, struct code code);

/* One piece, from as few as will do of those with a bit in `available`. Where there is a choice, it
 * takes the `preferred`. False if they do not determine it. */
bool recipe_for_piece(struct recipe *recipe, struct code code, unsigned piece, uint32_t available,
                      uint32_t preferred);

/* `pieces` is by piece number, and needs only the recipe's sources. */
void recipe_apply(const struct recipe *recipe, const uint8_t *const *pieces,
                  uint8_t *const *targets, size_t size);
