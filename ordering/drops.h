/* Ranges in which one topic's records are deleted. Each is kept until no extent has them. */
#pragma once

#include "wire/extents.h"

struct drop {
    char *topic;
    struct drop_facts facts;
};

/* All zero when empty. */
struct drops {
    VECTOR(struct drop) ranges; /* By topic, then position. A topic's do not overlap. */
    size_t bytes;
};

/* What one counts against DROPS_BYTES_MAX, as a trim point does against TRIMS_BYTES_MAX. */
size_t drop_weight(const char *topic);

/* The topic's first that ends after this position, or NULL. */
const struct drop *drops_from(const struct drops *drops, const char *topic, uint64_t position);

/* Sorts them, and copies their topics. Those that overlap become one. */
void drops_add(struct drops *drops, struct drop *fresh, size_t count);

void drops_forget_if(struct drops *drops,
                     bool (*is_spent)(const void *context, const struct drop_facts *facts),
                     const void *context);

void drops_free(struct drops *drops);
