/* A data directory's identity: which node of which cluster it is. A directory without one has
 * promised nothing and holds no copy, so it must not take the place of one that did. */
#pragma once

#include "cli/config.h"
#include "runtime/posix_disk.h"

struct identity {
    uint64_t cluster, store;
    uint32_t node, format;
    uint64_t number; /* The layout has it too, but may be what is damaged. */
};

/* Creates a cluster: every node's directory, each of which must be missing or empty.
 * Makes the layout the cluster's first. */
bool identity_create_cluster(struct config *config, struct error *error);

/* Makes a missing directory, or checks that it is empty and writable, and locks it.
 * Returns its absolute path, to be freed. NULL on failure. */
char *identity_reserve(struct posix_disk *disk, const char *directory, struct error *error);

/* Gives a reserved directory to a node that has just been added to the layout. */
bool identity_create_member(struct disk *disk, const struct layout *layout, uint32_t node,
                            struct error *error);

/* Reads it. A founder also checks that `config`, if not NULL, is what created the cluster.
 * ERROR_NOT_FOUND means that the directory has none. */
bool identity_load(struct disk *disk, const char *directory, const struct config *config,
                   struct identity *identity, struct error *error);

/* Fills an empty layout with the last that the node saved. */
bool identity_load_layout(struct disk *disk, const struct identity *identity, struct layout *layout,
                          struct error *error);

/* True if it is missing, too. */
bool directory_is_empty(const char *path);
