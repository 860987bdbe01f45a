/* How much of an extent has been deleted since it was written, going by its tables alone. */
#pragma once

#include "extent_server/load.h"

struct garbage {
    bool is_all;
    bool has_dropped;  /* Some drop may touch its records. */
    bool needs_strips; /* Some topic is partly deleted, and was not counted for want of them. */
    uint64_t bytes;    /* Never too few, and close to right if the records are of like size. */
};

struct garbage garbage_measure(const struct trims *trims, const struct extent_facts *extent,
                               struct slice shares, strip_span strips);

/* Is there a drop, of any topic, that it is not yet known to be free of? */
bool garbage_is_suspected(const struct trims *trims, const struct extent_facts *extent);
