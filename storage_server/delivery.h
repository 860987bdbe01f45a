/* Cuts sections down to the records that a subscription wants and may see, for one message. */
#pragma once

#include "extent_server/recall.h"

/* Set the first three fields, and zero the rest. */
struct delivery {
    const struct query *query;
    const struct trims *trims;
    uint64_t end; /* The watermark. It falls if the message fills. */

    VECTOR(struct section_place) places;
    slice_vector sections; /* Borrowed, from what was added or from `made`. */
    slice_vector made;
    size_t bytes;
};

/* In the order of their positions. */
void delivery_add_batch(struct delivery *delivery, struct slice batch, const struct run *run);
void delivery_add_passage(struct delivery *delivery, const struct passage *passage);

/* Leaves `end` as it is. */
void delivery_free(struct delivery *delivery);
