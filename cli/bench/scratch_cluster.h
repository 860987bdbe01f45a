/* A local cluster with default settings, in a temporary directory and on free loopback ports. */
#pragma once

#include "cli/config.h"
#include "cli/supervisor.h"

struct scratch_cluster {
    char *directory, *log_path;
    struct supervisor supervisor; /* Its children are in the order of their numbers. */
};

/* Finds this many free ones in a row. */
bool scratch_ports(size_t count, uint16_t *first, struct error *error);

/* Places and starts the first `count` nodes, and returns when they are ready. Any others are
 * emulated. Call supervisor_take_signals first, and remove it even if this fails. */
bool scratch_cluster_start(struct scratch_cluster *scratch, struct config *config, size_t count,
                           struct error *error);

/* Copies what the nodes have noted to standard error. */
void scratch_cluster_show_log(const struct scratch_cluster *scratch);

/* Ends the nodes, and deletes their data. */
void scratch_cluster_remove(struct scratch_cluster *scratch);
