/* The replicated state machine: it turns cuts into positions, and keeps segments and trims.
 *
 * Every rule is checked when a command is applied, because the leader that proposed it may have
 * known less than the slots before it say. The same commands always give the same state. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "ordering/trims.h"

struct catalogue_segment {
    struct segment_facts facts;
    uint64_t proposed; /* Not replicated: the highest count that this leader has put in a cut. */
};

typedef VECTOR(struct run) run_vector;

struct catalogue_shard {
    uint64_t ordered;
    VECTOR(struct catalogue_segment) segments; /* By writer, then age: the order within a cut. */
    run_vector runs;                           /* Those that f+1 replicas have yet to sync. */
};

struct catalogue {
    uint64_t tail; /* The last position given out. */
    int64_t time;
    uint64_t version;
    VECTOR(struct catalogue_shard) shards;
    struct trims trims;
    run_vector fresh; /* Not replicated: the runs made since the owner last emptied this. */
};

void catalogue_init(struct catalogue *catalogue, size_t shard_count);
void catalogue_free(struct catalogue *catalogue);

/* Applies a cut, open, seal or trim. False, with nothing changed, if it is refused. */
bool catalogue_apply(struct catalogue *catalogue, uint64_t slot, const struct message *command,
                     struct error *error);

struct catalogue_segment *catalogue_find_segment(const struct catalogue *catalogue, uint32_t shard,
                                                 uint64_t id);

/* Do the shards exist, and own exactly the counts that there are? */
bool report_is_well_formed(const struct msg_report *report, size_t shard_count);
