/* A data directory's identity: which node of which cluster it is. A directory without one has
 * promised nothing and holds no copy, so it must not take the place of one that did. */
#pragma once

#include "cli/config.h"
#include "runtime/disk.h"

struct identity {
    uint64_t cluster, store;
    uint32_t node, format;
};

/* Creates a cluster: every node's directory, each of which must be missing or empty. */
bool identity_create_cluster(const struct config *config, struct error *error);

/* Reads it, and checks that the configuration describes the cluster that was created.
 * ERROR_NOT_FOUND means that the directory has none. */
bool identity_load(struct disk *disk, const char *directory, const struct config *config,
                   struct identity *identity, struct error *error);

/* True if it is missing, too. */
bool directory_is_empty(const char *path);
