/* Who is in the cluster, and what each does. Nodes and shards are numbered from 0. */
#pragma once

#include "base/limits.h"
#include "wire/message.h"

#define NO_NODE UINT32_MAX

enum role { ROLE_STORAGE = 1, ROLE_ORDERING = 2, ROLE_AGGREGATOR = 4 };

struct layout_node {
    char *address, *directory;
    uint32_t roles;
    uint32_t parent; /* The aggregator above this one, or NO_NODE for the ordering leader. */
};

struct layout_shard {
    uint32_t servers[COPIES_MAX];
    uint32_t aggregator; /* Where its servers report, or NO_NODE for the ordering leader. */
};

struct layout {
    uint64_t cluster;
    uint32_t failures; /* f: a record is durable on f+1 servers. */
    uint32_t copies;   /* Servers in each shard. */
    VECTOR(struct layout_node) nodes;
    VECTOR(struct layout_shard) shards;
    u32_vector voters; /* The nodes with the ordering role. */
};

/* Copies the strings. */
void layout_add_node(struct layout *layout, const char *address, const char *directory,
                     uint32_t roles);

/* The node's place among the shard's servers, or -1. */
int layout_column(const struct layout *layout, uint32_t shard, uint32_t node);

/* Fills an empty layout from what a node said of itself. False if that makes no sense. */
bool layout_from_welcome(struct layout *layout, const struct msg_welcome *welcome);

void layout_free(struct layout *layout);
