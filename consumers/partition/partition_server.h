/* The partition server role: this node's copies of the RangePartitions that the map gives it. It
 * reaches the log as any client does. */
#pragma once

#include "consumers/partition/table.h"
#include "runtime/host.h"

struct partition_options {
    size_t memory;             /* For all of the node's partitions. */
    size_t chunk_bytes;        /* What one job takes on, and one record of a checkpoint holds. */
    uint64_t checkpoint_bytes; /* A smaller partition is rebuilt from the log alone. */
    uint64_t checkpoint_rate;  /* Bytes a second. */
    uint64_t room_bytes;       /* With less free than this, the store takes no more than it must. */
    uint64_t split_bytes, split_load;
    uint64_t merge_delay; /* How long two neighbours must both be idle. */
    uint64_t sweep_delay; /* The least time between two searches for dead keys. */
};

/* Whether a node, which may be NO_NODE, is well enough to be given a partition. */
static inline bool can_take_partition(const struct layout *layout, uint32_t node)
{
    return node != NO_NODE && layout_can_store(layout, node) && !layout_is_emulated(layout, node) &&
           layout_node(layout, node)->health == HEALTH_UP;
}

struct partition_server;

/* It borrows the tables, which are by id, and the node's copy of the trims. */
struct partition_server *partitions_create(struct host *host,
                                           const struct partition_options *options,
                                           const struct object_table *const *tables,
                                           const struct trims *trims);
/* The network must be closed first, and no job may be running. */
void partitions_destroy(struct partition_server *server);

/* Takes a connection for SERVICE_CALLS. */
void partitions_accept(struct partition_server *server, struct connection *connection);
void partitions_advance(struct partition_server *server);
/* Takes the disk's room from the node's pulse, and adds to that. It then borrows from the server
 * until it is next advanced. */
void partitions_examine(struct partition_server *server, struct msg_pulse *pulse);
