/* Reads a stretch of a replica's applied batches: from memory if they are recent, and otherwise
 * through a job. Subscriptions, catch-up and resolve all read this way. */
#pragma once

#include "storage_server/server.h"

struct scan_query {
    uint64_t from, end; /* Positions. The end must not pass the replica's watermark. */
    const char *topic;  /* If set, skips batches that are known not to have it. */
    int64_t since;
    SPAN(uint64_t) positions; /* Ascending. If any, only the batches that hold one. */
    bool entries_only;
    bool shows_plan; /* Set `is_planned` on the way, if there is more to read after this scan. */
};

struct found {
    struct entry entry;
    struct slice batch; /* Verified. */
};

struct scan {
    /* The results. Batches that trims have released are left out. */
    bool ready;
    bool is_planned; /* `next` is known already, unless it meets damage. */
    VECTOR(struct found) found;
    uint64_t next;      /* Everything below this has been looked at. */
    struct error error; /* If its code is set, why it stopped at `next`. */

    struct entry damaged; /* The batch that it stopped at, then. */

    struct job job;
    struct replica *replica;
    uint64_t from, end, topic;
    int64_t since;
    u64_vector positions;
    size_t budget;
    bool by_topic, entries_only, shows_plan, uses_index, abandoned;
    struct scan *prev_scan, *next_scan;
};

/* The scan may be ready at once. It may stop early, but always gets somewhere or fails. */
struct scan *scan_start(struct replica *replica, const struct scan_query *query);

/* Takes a scan in any state, or NULL, and clears the pointer. */
void scan_free(struct scan **scan);

bool is_batch_of(struct slice batch, const struct entry *entry);

/* For a server that is being destroyed. */
void scans_free(struct storage_server *server);
