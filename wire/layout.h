/* Who is in the cluster, and what each does. The catalogue holds the original. Everyone else has a
 * copy of some committed version, which wire/network.c keeps fresh.
 *
 * Nodes and shards have an id, which is their index here and is never used again, and a number,
 * which is what users call them. A replacement gets a new id and keeps the number. */
#pragma once

#include "base/limits.h"
#include "wire/message.h"
#include "wire/partition_map.h"

#define NO_NODE UINT32_MAX
#define NO_SHARD UINT32_MAX

enum policy { POLICY_MASK, POLICY_FINALIZE, POLICY_REPLACE, POLICY_COUNT };

enum role { ROLE_STORAGE = 1, ROLE_ORDERING = 2, ROLE_AGGREGATOR = 4 };

/* What the operator wants of a node. */
enum standing {
    NODE_ACTIVE,
    NODE_DRAINING, /* Its shards, copies and vote are being moved to others. */
    NODE_LOST,     /* The same, for one that has been replaced and may never speak again. */
    NODE_REMOVED,
};

/* What the ordering leader has seen of it. */
enum health { HEALTH_UP, HEALTH_FULL, HEALTH_DOWN };

enum shard_state {
    SHARD_OPEN,
    SHARD_CLOSED,   /* It takes nothing more, and stays readable. */
    SHARD_RELEASED, /* Closed, and with no record that is not trimmed. */
};

struct layout_node {
    char *address, *directory;
    char *domain; /* Nodes that may fail together share one. Empty means one of its own. */
    struct node_facts facts;
};

struct layout {
    uint64_t cluster;
    uint64_t version; /* The slot of the last change. */
    enum policy policy;
    uint32_t failures; /* f: a record is durable on f+1 servers. */
    uint32_t copies;   /* Servers in each shard. */
    VECTOR(struct layout_node) nodes;
    VECTOR(struct layout_shard) shards;
    struct tuning tuning; /* That the cluster was created with, for nodes with no configuration. */
    struct partition_map map;
};

static inline uint32_t policy_copies(enum policy policy, uint32_t failures)
{
    return policy == POLICY_MASK ? 2 * failures + 1 : failures + 1;
}

static inline const struct node_facts *layout_node(const struct layout *layout, uint32_t node)
{
    return &layout->nodes.items[node].facts;
}

static inline bool layout_can_store(const struct layout *layout, uint32_t node)
{
    const struct node_facts *facts = layout_node(layout, node);
    return facts->standing == NODE_ACTIVE && (facts->roles & ROLE_STORAGE);
}

/* One that a benchmark speaks for has no address. It sends no pulse, and is never missed. */
static inline bool layout_is_emulated(const struct layout *layout, uint32_t node)
{
    return *layout->nodes.items[node].address == '\0';
}

static inline const struct layout_shard *layout_shard(const struct layout *layout, uint32_t shard)
{
    return &layout->shards.items[shard];
}

/* A node of a new cluster: up, numbered by its id, and a voter if it has the ordering role.
 * Copies the strings. */
struct layout_node *layout_add_node(struct layout *layout, const char *address,
                                    const char *directory, const char *domain, uint32_t roles);
/* Takes over the strings. */
void layout_place_node(struct layout *layout, uint32_t node, char *address, char *directory);

/* An open shard of `copies` servers, with a number that no shard has had. */
struct layout_shard *layout_add_shard(struct layout *layout, const uint32_t *servers);

/* The node that has this number today, or NO_NODE. */
uint32_t layout_find_node(const struct layout *layout, uint32_t number);
/* The open shard that has this number, or NO_SHARD. */
uint32_t layout_find_shard(const struct layout *layout, uint32_t number);
/* One more than the highest number of any shard. */
uint32_t layout_shard_numbers(const struct layout *layout);
/* Returns how many there are. */
size_t layout_voters(const struct layout *layout, uint32_t voters[VOTERS_MAX + 1]);

/* The node's place among the shard's servers, `copies` if it is joining them, or else -1. */
int layout_column(const struct layout *layout, uint32_t shard, uint32_t node);
/* The reverse, for a column up to `copies`. NO_NODE if nobody is joining. */
uint32_t layout_server(const struct layout *layout, uint32_t shard, uint32_t column);
/* How many of the shard's servers are in this health. */
uint32_t layout_count_health(const struct layout *layout, uint32_t shard, enum health health);
/* Is it open, with f+1 servers that are up and have room? */
bool layout_is_writable(const struct layout *layout, uint32_t shard);
/* Does a shard, an extent, a partition or a vote still depend on the node? */
bool layout_needs_node(const struct layout *layout, uint32_t node);
/* The first working aggregator at or above this one, or NO_NODE for the ordering leader. */
uint32_t layout_route(const struct layout *layout, uint32_t aggregator);

/* The same as a message, which borrows from both. Free `scratch` afterwards. */
struct layout_scratch {
    VECTOR(struct node_facts) nodes;
    string_vector names;
};
struct message layout_message(const struct layout *layout, struct layout_scratch *scratch);
void layout_scratch_free(struct layout_scratch *scratch);
/* Replaces the layout. False, with nothing changed, if the message makes no sense. */
bool layout_from_message(struct layout *layout, const struct message *message);

/* The same two, for bytes. */
void layout_encode(const struct layout *layout, byte_vector *out);
bool layout_decode(struct layout *layout, const uint8_t *data, size_t size);

/* Replaces `target`, which may be all zero. */
void layout_copy(struct layout *target, const struct layout *source);
void layout_free(struct layout *layout);
