/* The catalogue as a message: a few shards for a storage server, or all of it for a snapshot. */
#pragma once

#include "ordering/catalogue.h"

/* All zero when empty. It borrows from the catalogue, so send it before that changes. */
struct excerpt {
    VECTOR(struct shard_offset) heads;
    run_vector runs;
    VECTOR(struct segment_facts) segments;
    VECTOR(struct trim_point) trims;
    string_vector topics;
};

void excerpt_add_head(struct excerpt *excerpt, const struct catalogue *catalogue, uint32_t shard);

/* Adds the shard's head, its segments, and at most `runs_max` of its runs after `offset`. */
void excerpt_add_shard(struct excerpt *excerpt, const struct catalogue *catalogue, uint32_t shard,
                       uint64_t offset, size_t runs_max);

/* Adds the trims made after `version`. */
void excerpt_add_trims(struct excerpt *excerpt, const struct catalogue *catalogue,
                       uint64_t version);

struct msg_ordered excerpt_message(const struct excerpt *excerpt,
                                   const struct catalogue *catalogue);
void excerpt_free(struct excerpt *excerpt);

/* Does it name only shards that exist, with a topic for each trim? */
bool ordered_is_well_formed(const struct msg_ordered *ordered, size_t shard_count);

void catalogue_snapshot(const struct catalogue *catalogue, byte_vector *out);

/* False, with nothing changed, if the bytes make no sense. */
bool catalogue_restore(struct catalogue *catalogue, struct slice snapshot);
