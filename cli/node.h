/* One node: the roles that the layout gives it, assembled on a host. The simulator uses this too.
 */
#pragma once

#include "aggregator/aggregator.h"
#include "consumers/partition/manager.h"
#include "consumers/partition/partition_server.h"
#include "consumers/stream/archiver.h"
#include "consumers/stream/manager.h"
#include "consumers/stream/size_keeper.h"
#include "reconfig/member.h"
#include "reconfig/warden.h"
#include "storage_server/storage_server.h"

struct node_options {
    uint32_t pid;
    const char *directory;
    /* By node number, and borrowed. Those that are not NULL override the layout's. */
    string_span addresses;
    uint64_t repair_delay; /* How long a node may be down before its copies are made elsewhere. */
    struct paxos_options paxos;
    struct storage_options storage;
    struct archive_options archive;
    struct partition_options partitions;
};

struct node {
    struct host *host;
    struct node_options options;
    struct member *member;
    struct ordering *ordering;
    struct warden *warden;
    struct aggregator *root, *aggregator;
    struct manager *manager;
    struct storage_server *storage;
    struct archiver *archiver, *rewriter;
    struct size_keeper *size_keeper;
    struct partition_manager *partition_manager;
    struct partition_server *partitions;
};

/* Files, windows, extents and the reserve shrink with a small disk. */
struct node_options node_tuned_options(uint64_t store_id, uint64_t disk_bytes,
                                       const struct tuning *tuning);

/* Prepares an empty data directory for the node `self` of this layout. A founder's layout is the
 * cluster's first, of version 1. Any other node learns the catalogue from the leader. */
bool node_create(struct disk *disk, const struct layout *layout, uint32_t self, bool is_founder,
                 struct error *error);

/* Recovers the roles, and becomes the owner of the host's network. Close it even if this fails. */
bool node_open(struct node *node, struct host *host, const struct node_options *options,
               struct error *error);

/* No job may be running. */
void node_close(struct node *node);
