/* The configuration file, which docs/configuration.md describes. It creates a cluster. From then on
 * the catalogue holds the layout, and the file gives only addresses, directories and tuning. */
#pragma once

#include "base/error.h"
#include "wire/layout.h"

struct config {
    struct layout layout; /* As it is at first, when ids and numbers are the same. */
};

enum { ROLE_COUNT = 3 };
extern const char *const role_names[ROLE_COUNT]; /* By bit of enum role. */

/* Adds the role to `roles`. */
bool parse_role(const char *name, uint32_t *roles, struct error *error);

const char *policy_name(enum policy policy);
bool parse_policy(const char *name, enum policy *policy);

/* An address that a node may listen on, in numeric form, to be freed. NULL on failure. */
char *parse_node_address(const char *text, struct error *error);

/* A count of 0 means as many shards as there are servers for, without sharing any. */
void config_add_default_shards(struct layout *layout, uint32_t count);

/* Errors name the file and line. Free the layout even if this fails. */
bool config_load(const char *path, struct config *config, struct error *error);

/* Where a node's data is unless the file at `path` says otherwise. To be freed. */
char *config_default_directory(const char *path, uint32_t number);

enum { LOCAL_NODES_MAX = 64 };

/* A cluster on this machine's loopback, on ports from `port`. Node i's data is in
 * `directory`/node-i, except that a `lone` node's is `directory` itself. */
struct local_cluster {
    const char *directory;
    uint32_t nodes, shards;
    uint16_t port;
    enum policy policy;
    bool lone;
};
void config_for_local_cluster(const struct local_cluster *cluster, struct config *config);

/* A local cluster's configuration, as the text of a file beside its nodes' directories. */
char *config_text(const struct config *config);

/* All that the file can no longer change once the cluster exists, as text to compare. */
char *config_shape(const struct config *config);
