/* The catalogue as a message: a few shards for a storage server, or all of it for a snapshot. */
#pragma once

#include "ordering/catalogue.h"

/* All zero when empty. It borrows from the catalogue, so send it before that changes. */
struct excerpt {
    VECTOR(struct shard_offset) heads;
    run_vector runs;
    VECTOR(struct segment_facts) segments;
    VECTOR(struct trim_point) trims;
    string_vector topics, allowed;
};

void excerpt_add_head(struct excerpt *excerpt, const struct catalogue *catalogue, uint32_t shard);

/* Adds the shard's head, its segments, the topics of those that are private to `writer`, and at
 * most `runs_max` of its runs after the offset. */
void excerpt_add_shard(struct excerpt *excerpt, const struct catalogue *catalogue,
                       struct shard_offset from, size_t runs_max, uint32_t writer);

/* Adds the trims made after `version`. */
void excerpt_add_trims(struct excerpt *excerpt, const struct catalogue *catalogue,
                       uint64_t version);

struct msg_ordered excerpt_message(const struct excerpt *excerpt,
                                   const struct catalogue *catalogue);
void excerpt_free(struct excerpt *excerpt);

/* Does it name only shards that exist, with a topic for each trim? */
bool ordered_is_well_formed(const struct msg_ordered *ordered, size_t shard_count);
