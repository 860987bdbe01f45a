/* The trim points: one for the whole log, under the empty name, and one for each trimmed topic.
 * The catalogue holds the original, and each storage server a copy. */
#pragma once

#include "wire/message.h"

struct topic_trim {
    char *topic;
    struct trim_point point;
};

struct trims {
    VECTOR(struct topic_trim) topics; /* Sorted by name. */
    uint64_t highest;
};

/* The lowest position at which the topic may still have a record. */
uint64_t trims_first(const struct trims *trims, const char *topic);

/* Is there a point for this topic already, or room for one? */
bool trims_have_room(const struct trims *trims, const char *topic);

/* False if that much was trimmed already. */
bool trims_raise(struct trims *trims, const char *topic, struct trim_point point);

/* Raises them to the points in a message, which has as many topics as trims. */
void trims_import(struct trims *trims, const struct msg_ordered *ordered);

void trims_free(struct trims *trims);
