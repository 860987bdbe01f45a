/* The storage role: this node's replica of each shard that it serves, on one journal. */
#pragma once

#include "extent_server/extent_server.h"

struct storage_options {
    uint64_t store_id;
    size_t file_bytes, write_bytes; /* As in struct journal_options. */
    size_t checkpoint_bytes;        /* Journal between checkpoints: what a restart replays. */
    size_t spare_files;             /* Released ones that are kept for reuse. */
    size_t window_bytes;            /* Unordered data of one writer, and unsynced data in all. */
    size_t cache_bytes;             /* Recent batches kept for readers, while there are any. */
    size_t scan_bytes;              /* One read from disk. */
    uint64_t reserve_bytes;         /* Set aside, so that a trim can commit on a full disk. */
    uint64_t repair_rate;           /* Bytes a second at which it takes over missing copies. */
    uint64_t scrub_rate;            /* Bytes a second at which it checks its own, */
    uint64_t scrub_period;          /* and the rest between two passes. */
    uint64_t archive_delay;
    uint64_t lag_bytes; /* With more than this due to be archived, it slows its producers. */
    struct extent_options extents;
};

struct storage_server;

/* Gives a new data directory its empty journal. Without that, a node is not a copy. */
bool storage_create(struct disk *disk, struct error *error);

/* Recovers from disk, blocking, and rebuilds the index if it has to. NULL on failure. */
struct storage_server *storage_open(struct host *host, const struct storage_options *options,
                                    struct error *error);
void storage_destroy(struct storage_server *server);

/* Takes a connection for SERVICE_REPLICATION or any service after it. */
void storage_accept(struct storage_server *server, struct connection *connection,
                    enum service service);
void storage_advance(struct storage_server *server);

/* Takes up the network's layout and leader. */
void storage_reconfigure(struct storage_server *server);

/* For the node's pulse. Adds the peers and aggregators that do not answer. */
void storage_examine(struct storage_server *server, struct msg_pulse *pulse,
                     u32_vector *unreachable);

struct extent_server *storage_extents(const struct storage_server *server);
