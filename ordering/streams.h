/* Snapshots. Each is a stream: a list of pointers, to one topic's records in a range of positions.
 * The directory turns positions into extents, so a pointer outlasts any rewrite or repair. */
#pragma once

#include "wire/extents.h"

struct pointer {
    char *stream, *topic;
    struct range range;
};

/* All zero when empty. */
struct streams {
    VECTOR(struct pointer) pointers; /* A stream's are together, in its order. */
};

/* Where the stream's pointers are among them all. Empty if there is no such stream. */
struct range streams_find(const struct streams *streams, const char *stream);

/* Of the topic's pointers that overlap the range, the one that starts first. NULL if none does. */
const struct pointer *streams_first_over(const struct streams *streams, const char *topic,
                                         struct range range);

/* Does one pointer have all of it? */
bool streams_cover(const struct streams *streams, const char *topic, struct range range);

/* To the end of the last stream, or as the start of a new one. It copies the strings. */
void streams_add(struct streams *streams, const char *stream, const char *topic,
                 struct range range);

void streams_remove(struct streams *streams, const char *stream);
void streams_free(struct streams *streams);
