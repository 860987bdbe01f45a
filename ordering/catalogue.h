/* The replicated state machine: it turns cuts into positions, and keeps every decision that must
 * not race: the layout, open segments, trims, claims and bookmarks.
 *
 * Every rule is checked when a command is applied, because the leader that proposed it may have
 * known less than the slots before it say. The same commands always give the same state. */
#pragma once

#include "base/buffer.h"
#include "ordering/registry.h"
#include "ordering/trims.h"
#include "wire/layout.h"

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

/* All zero is the state of a node that has learnt nothing yet. */
struct catalogue {
    uint64_t tail; /* The last position given out. */
    int64_t time;
    uint64_t version;
    struct layout layout;
    VECTOR(struct catalogue_shard) shards; /* One for each of the layout's. */
    struct trims trims;
    struct registry registry;
    VECTOR(struct outcome) outcomes; /* Of the latest requests. */

    run_vector fresh; /* Not replicated: the runs made since the owner last emptied this. */
};

/* A new cluster's. */
void catalogue_init(struct catalogue *catalogue, const struct layout *layout);
void catalogue_free(struct catalogue *catalogue);

/* Applies a command, and says what its caller is to be told. False, with nothing changed, if it is
 * refused. */
bool catalogue_apply(struct catalogue *catalogue, uint64_t slot, const struct message *command,
                     struct msg_answer *answer, struct error *error);

/* NULL unless it is open. */
struct catalogue_segment *catalogue_find_segment(const struct catalogue *catalogue, uint32_t shard,
                                                 uint64_t id);

/* Do the shards exist, and own exactly the counts that there are? */
bool report_is_well_formed(const struct msg_report *report, size_t shard_count);
