/* The simulated machines, and a cluster of some shape on them. */
#pragma once

#include "tests/sim/machine.h"

enum { MACHINES_MAX = 26 };

struct cluster {
    struct world *world;
    struct machine machines[MACHINES_MAX]; /* A machine's address is its index. */
    size_t count;
    uint64_t repair_delay, scrub_period;
    struct archive_options archive;
    struct partition_options partitions;
    bool makes_checkpoints; /* Set before it is founded. */
};

/* Makes up a layout, leaves it in the world as the first, and starts its nodes. */
void cluster_found(struct cluster *cluster, struct world *world, bool scrubs);

/* A machine with an empty disk. */
struct machine *cluster_add_machine(struct cluster *cluster);

/* One that believes that it leads, or NULL. */
struct machine *cluster_leader(struct cluster *cluster);

/* Are all the nodes up and sound, with every copy restored? */
bool cluster_is_mended(struct cluster *cluster);
/* Runs the world until the condition holds, and fails if that takes long. */
void cluster_await(struct cluster *cluster, bool (*condition)(void *context), void *context,
                   const char *what);
void cluster_free(struct cluster *cluster);
