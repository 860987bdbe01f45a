/* What `cutlog shard add` and `cutlog shard finalize` do, for others to use too. By id. */
#pragma once

#include "cli/cluster.h"

/* With NULL for `servers`, it takes the least loaded. */
bool shard_add(struct cluster *cluster, const uint32_t *servers, uint32_t aggregator);

/* If it is the last that is open, a new one takes its load. */
bool shard_finalize(struct cluster *cluster, uint32_t shard);

uint32_t count_open_shards(const struct layout *layout);
