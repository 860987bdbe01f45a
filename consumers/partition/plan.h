/* What the Partition Manager does next, given the map and what the servers say. No I/O or clock. */
#pragma once

#include "consumers/partition/partition_server.h"

/* What the manager knows of one node. */
struct server_news {
    VECTOR(struct partition_report) reports; /* By id. */
    VECTOR(char *) split_points;
    uint64_t room;   /* Free on its disk, or 0 until it is heard from. */
    bool is_overdue; /* Down for longer than the repair delay. */
};

/* `news` has one for each node. The command borrows from it. False if all is well. */
bool partitions_plan(const struct layout *layout, const struct server_news *news,
                     const struct partition_options *options, struct msg_partition *command);
