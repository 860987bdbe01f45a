/* The configuration file, which every node of a cluster shares. docs/configuration.md describes it.
 */
#pragma once

#include "base/error.h"
#include "wire/layout.h"

enum policy { POLICY_MASK, POLICY_FINALIZE, POLICY_REPLACE };

struct config {
    struct layout layout; /* Its cluster id comes from a data directory. */
    enum policy policy;
};

enum { ROLE_COUNT = 3 };
extern const char *const role_names[ROLE_COUNT]; /* By bit of enum role. */

const char *policy_name(enum policy policy);
bool parse_policy(const char *name, enum policy *policy);
uint32_t policy_copies(enum policy policy, uint32_t failures);

/* Deals the storage nodes out in turn. A count of 0 means as many shards as share no server. */
void config_add_default_shards(struct layout *layout, uint32_t count);

/* Errors name the file and line. Free the configuration even if this fails. */
bool config_load(const char *path, struct config *config, struct error *error);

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

/* All that cannot change once a cluster holds data, as text to compare. */
char *config_shape(const struct config *config);
