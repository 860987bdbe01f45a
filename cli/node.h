/* One node: the roles that the layout gives it, assembled on a host. The simulator uses this too.
 */
#pragma once

#include "aggregator/aggregator.h"
#include "storage_server/storage_server.h"

struct node_options {
    uint32_t pid;
    struct paxos_options paxos;
    struct storage_options storage;
};

struct node {
    struct host *host;
    uint32_t pid;
    struct ordering *ordering;
    struct aggregator *root, *aggregator;
    struct storage_server *storage;
};

struct node_options node_default_options(uint64_t store_id);

/* Prepares an empty data directory for these roles. */
bool node_create(struct disk *disk, uint32_t roles, struct error *error);

/* Recovers the roles, and becomes the owner of the host's network. Close it even if this fails. */
bool node_open(struct node *node, struct host *host, const struct node_options *options,
               struct error *error);

/* No job may be running. */
void node_close(struct node *node);
