/* The replicated state machine: it turns cuts into positions, and keeps every decision that must
 * not race: the layout, open segments, trims, claims, bookmarks and the archive.
 *
 * Every rule is checked when a command is applied, because the leader that proposed it may have
 * known less than the slots before it say. The same commands always give the same state. */
#pragma once

#include "base/buffer.h"
#include "ordering/archive.h"
#include "ordering/registry.h"
#include "ordering/trims.h"
#include "wire/layout.h"

typedef VECTOR(struct run) run_vector;

struct catalogue_shard {
    uint64_t ordered;
    VECTOR(struct segment_facts) segments; /* By writer, then age: the order within a cut. */
    uint64_t synced;                       /* The offset up to which f+1 replicas have its runs. */
    run_vector stragglers;
};

struct cut_scratch {
    VECTOR(struct shard_step) steps;
    u64_vector growths;
};

/* All zero is the state of a node that has learnt nothing yet. */
struct catalogue {
    uint64_t tail; /* The last position given out. */
    int64_t time;
    uint64_t version;
    struct layout layout;
    VECTOR(struct catalogue_shard) shards; /* One for each of the layout's. */
    struct trims trims;
    struct archive archive;
    struct registry registry;
    VECTOR(struct outcome) outcomes; /* Of the latest requests. */

    VECTOR(run_vector) cuts; /* As ordering/history.h says. The last is whole. */
    struct cut_scratch scratch;
};

/* A new cluster's. */
void catalogue_init(struct catalogue *catalogue, const struct layout *layout);
void catalogue_free(struct catalogue *catalogue);

/* Applies a command, and says what its caller is to be told. False, with nothing changed, if it is
 * refused. */
bool catalogue_apply(struct catalogue *catalogue, uint64_t slot, const struct message *command,
                     struct msg_answer *answer, struct error *error);

/* Would a tick of this time trim anything? */
bool catalogue_has_expired(const struct catalogue *catalogue, int64_t time);

/* NULL unless it is open. */
struct segment_facts *catalogue_find_segment(const struct catalogue *catalogue, uint32_t shard,
                                             uint64_t id);

/* Do the shards exist, ascend, and own exactly the counts that there are? */
bool report_is_well_formed(const struct msg_report *report, size_t shard_count);
