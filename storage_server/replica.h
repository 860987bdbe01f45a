/* One server's copy of one shard. It has two parts:
 *
 * - The applied prefix: every batch of the shard up to `mark`, each with its position.
 * - For each segment, the pending batches beyond that, which wait for a run.
 *
 * Batches and runs arrive by different routes, in any order, and either may be lost. A run is
 * applied when it is next and its data is here. Both go to the journal, and replaying that calls
 * the same functions. Because replicas only ever apply prefixes, any that is ahead can bring
 * another up to date. */
#pragma once

#include "ordering/catalogue.h"
#include "runtime/journal.h"
#include "storage_server/index.h"
#include "wire/batch.h"

struct session;
struct scan;

struct pending {
    uint64_t index;
    uint32_t count;
    uint64_t location;
    struct slice batch;      /* Only a header with no sections, if replay found it damaged. */
    struct session *session; /* That waits for its position, on the writer. */
};

struct segment {
    uint64_t id;
    uint64_t applied;
    uint64_t synced;                /* Our count in the local cut. */
    VECTOR(struct pending) pending; /* By index. There are holes where copies were lost. */
    size_t pending_bytes;
    bool dropped_copy;

    /* What the catalogue last said: it had `known_count` records by the shard's `known_offset`. */
    uint64_t known_count, known_offset;
    uint64_t listed_at; /* The version that said so. */
    uint32_t writer;
    bool sealed;

    /* If this process writes it: */
    bool is_own;
    bool is_deserted; /* Private, and its session has ended. */
    uint64_t own_end;
    uint64_t copied[COPIES_MAX]; /* How far it has been sent to each column. */
};

/* An applied batch, kept in memory until it is in the index and no follower is likely to want it.
 */
struct recent {
    struct slice batch; /* Dropped first. */
    uint64_t run_location;
    struct entry entry;
    uint64_t topics[];
};

struct catch_up {
    uint64_t stuck_offset, fetch_at;
    uint64_t charged, charged_at; /* Time taken from the repair rate for an unanswered fetch. */
    uint32_t column, attempts;
};

struct replica {
    struct storage_server *server;
    uint32_t shard;
    int column; /* As layout_column. */
    bool is_closed;
    uint64_t version; /* Of the catalogue that last listed its segments. */
    VECTOR(struct segment *) segments;
    struct mark mark;
    uint64_t mark_location; /* Of the run that reached it. */
    run_vector runs;        /* Not yet applied, by offset. There are holes where some were lost. */
    struct mark head;       /* Where the shard ends, as the ordering layer last said. */
    uint64_t watermark;     /* The shard has nothing below this position that is not applied. */

    /* recent.c */
    VECTOR(struct recent *) recent;
    size_t indexed, uncached; /* How many of those are in the index, and have no batch. */
    uint64_t recent_from;     /* All that is applied from this position on is among them. */

    /* writer.c */
    bool can_write;
    struct segment *shared;
    uint64_t shared_nonce;
    size_t own_bytes; /* Pending, from our own sessions. */

    /* uplink.c and sync.c */
    struct uplink *uplink; /* NULL unless it is open. */
    uint64_t synced_offset, syncing_offset, syncing_location;
    uint64_t ask_for_runs_at, tell_whole_at;

    struct catch_up catch_up;
    size_t wounds;
};

enum storage_entry_type { ENTRY_BATCH = 1, ENTRY_RUN, ENTRY_NOTHING };

/* The head of an ENTRY_BATCH, whose body is the batch. An ENTRY_RUN's head is a struct run. */
struct batch_entry {
    uint64_t segment, index;
    uint64_t producer, sequence; /* With the count, enough to keep its place if the body rots. */
    uint32_t shard, records;
};

/* Not yet in the journal: write it there. */
#define NO_LOCATION UINT64_C(0)

struct segment *replica_find_segment(const struct replica *replica, uint64_t id);
struct segment *replica_ensure_segment(struct replica *replica, uint64_t id);

/* Call when the catalogue, as of the replica's head, no longer lists it. */
void segment_seal(struct replica *replica, struct segment *segment);

/* Is it sealed, with all its ordered records applied? Then nothing more is wanted of it. */
bool segment_is_settled(const struct replica *replica, const struct segment *segment);

/* The first pending batch at or after this index. */
size_t segment_search(const struct segment *segment, uint64_t index);

static inline bool is_placeholder(struct slice batch)
{
    return batch_header(batch).sections == 0;
}

/* Then another copy need not be verified, in which time impatient peers might send yet more. */
bool segment_has_batch(const struct segment *segment, uint64_t index);

/* Keeps an intact batch or a placeholder, unless as much is here already. */
void replica_add_batch(struct replica *replica, struct segment *segment, uint64_t index,
                       struct slice batch, uint64_t location, struct session *session);

/* Queues a run from the ordering layer, for replica_advance. */
void replica_add_run(struct replica *replica, const struct run *run);

/* Applies a run now. What lies before it, or is missing from it, must be known to be trimmed. */
void replica_apply(struct replica *replica, struct run run, uint64_t location);

/* Treats the segment's records below this count as applied. */
void segment_skip_to(struct replica *replica, struct segment *segment, uint64_t count);

/* Applies the queued runs that can be, and drops what seals have made useless. */
void replica_advance(struct replica *replica);

/* Has something been ordered for which we have no run? */
bool replica_lacks_run(const struct replica *replica);

/* Forgets all that is not applied. */
void replica_drop_pending(struct replica *replica);
void replica_free(struct replica *replica);
