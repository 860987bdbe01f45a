/* The runs that f+1 replicas have yet to sync. Nearly all are synced within a few cuts, so they are
 * kept as each cut made them, and only a straggler's are sorted out to its shard. Filing every run
 * by shard would miss the cache for each. */
#pragma once

#include "ordering/catalogue.h"

/* Forgets what is synced, and returns the empty list for a new cut's runs. They go by shard. */
run_vector *history_begin_cut(struct catalogue *catalogue);

void history_drop_stragglers(struct catalogue_shard *shard);

/* The shard's runs are synced up to this offset. */
static inline void history_note_synced(struct catalogue_shard *shard, uint64_t offset)
{
    if (offset > shard->synced)
        shard->synced = offset;
    if (shard->stragglers.count > 0)
        history_drop_stragglers(shard);
}

/* Adds at most `limit` of the shard's runs after the offset. */
void history_list(const struct catalogue *catalogue, struct shard_offset from, size_t limit,
                  run_vector *runs);

void history_free(struct catalogue *catalogue);
