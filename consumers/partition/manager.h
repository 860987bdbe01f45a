/* The Partition Manager. It runs beside each voter, and works while that voter leads. It hears the
 * servers' pulses, and commits what consumers/partition/plan.c makes of them, a change at a time.
 * All that it must remember is in the map. */
#pragma once

#include "consumers/partition/partition_server.h"
#include "reconfig/warden.h"

struct partition_manager;

struct partition_manager *partition_manager_create(struct host *host, struct ordering *ordering,
                                                   struct warden *warden,
                                                   const struct partition_options *options);
void partition_manager_destroy(struct partition_manager *manager);
/* Call between ordering_advance and ordering_flush. */
void partition_manager_advance(struct partition_manager *manager);
