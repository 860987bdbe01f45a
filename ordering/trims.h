/* What has been deleted: a trim point for the whole log, under the empty name, one for each trimmed
 * topic, and the drops. Snapshots keep records in spite of trims. The catalogue holds the original,
 * and each storage server a copy.
 *
 * No trim touches a reserved topic. The point under the name "$" says where those begin. */
#pragma once

#include "ordering/drops.h"
#include "ordering/streams.h"

struct topic_trim {
    char *topic;
    struct trim_point point;
};

struct trims {
    VECTOR(struct topic_trim) topics; /* Sorted by name. */
    size_t bytes;
    uint64_t changes; /* Rises with each trim, and with each drop that a server hears of. */
    struct drops drops;
    struct streams streams;
    uint64_t highest;       /* Nothing has been deleted from this position on, */
    uint64_t highest_point; /* nor trimmed from this. */
};

/* The lowest position at which the topic may still have a record. */
uint64_t trims_first(const struct trims *trims, const char *topic);

/* Below this, nobody can read a record of any topic. */
uint64_t trims_floor(const struct trims *trims);

/* The first stretch of `within` in which the topic's records can be seen. It is empty, at the end
 * of `within`, if there is none. */
struct range trims_next_left(const struct trims *trims, const char *topic, struct range within,
                             enum view view);

/* How many positions of `within` are left in VIEW_KEPT. */
uint64_t trims_count_kept(const struct trims *trims, const char *topic, struct range within);

/* Is there a point for this topic already, or room for one? */
bool trims_have_room(const struct trims *trims, const char *topic, struct error *error);

/* False if that much was trimmed already. */
bool trims_raise(struct trims *trims, const char *topic, struct trim_point point);

/* Does nothing if it has been called before. */
void trims_spare_reserved(struct trims *trims, struct trim_point start);
/* Raises them to the points in a message, which has as many topics as trims. */
void trims_import(struct trims *trims, const struct msg_ordered *ordered);

void trims_free(struct trims *trims);
