/* Chooses servers for a shard or an extent: the least loaded, in as many fault domains as can be.
 */
#pragma once

#include "wire/layout.h"

/* What is known beyond the layout. NULL means that every node which is up will do. */
struct placement_advice {
    bool (*is_fit)(const void *context, uint32_t node);
    bool (*can_talk)(const void *context, uint32_t one, uint32_t other); /* Optional. */
    const void *context;
};

/* Fills each of the servers that is NO_NODE, and keeps the rest. False, with nothing
 * changed, if it would take a node that is unfit, or crowd a domain more than the cluster's
 * active nodes make necessary. */
bool placement_spread(const struct layout *layout, const struct placement_advice *advice,
                      const uint64_t *loads, uint32_t *servers, uint32_t count);

/* The same for a shard, by how many shards each node has. */
bool placement_fill(const struct layout *layout, const struct placement_advice *advice,
                    uint32_t *servers);

/* The same from nothing. */
bool placement_choose(const struct layout *layout, const struct placement_advice *advice,
                      uint32_t *servers);

/* Does this server share its domain with more of the others than it need? */
bool placement_is_crowded(const struct layout *layout, const uint32_t *servers, uint32_t count,
                          uint32_t node);
