/* Cuts sections down to the records that a subscription wants and may see, for one message. */
#pragma once

#include "extent_server/recall.h"

/* Set the first four fields, and zero the rest. */
struct delivery {
    const struct query *query;
    const struct trims *trims;
    uint64_t end;        /* The watermark. It falls if the message fills. */
    size_t sections_max; /* Each takes time, in which the node must not seem to have stopped. */

    VECTOR(struct section_place) places;
    slice_vector sections; /* Borrowed, from what was added or from `made`. */
    slice_vector made;
    size_t bytes;
};

/* The sections of a batch that have yet to be sent in full. */
struct batch_rest {
    struct slice sections;
    struct section_place place; /* Of the first. */
};

/* In the order of their positions. `rest` is left at what did not fit. */
void delivery_add_batch(struct delivery *delivery, struct batch_rest *rest);
void delivery_add_passage(struct delivery *delivery, const struct passage *passage);

/* Leaves `end` as it is. */
void delivery_free(struct delivery *delivery);
