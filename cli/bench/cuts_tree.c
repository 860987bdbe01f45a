/* The layout of the cut benchmark: three acceptors, a tree of aggregators, and shards. */
#include "base/macros.h"
#include "cli/bench/cuts.h"

static uint64_t level_size(const struct cuts_setup *setup, uint64_t level)
{
    uint64_t size = 1;
    while (level-- > 0)
        size = MIN(size * setup->fan_out, setup->shards);
    return size;
}

uint64_t cuts_real_nodes(const struct cuts_setup *setup)
{
    uint64_t count = ACCEPTORS;
    for (uint64_t level = 1; level < setup->depth + setup->emulates_servers; level++)
        count += level_size(setup, level);
    return count;
}

uint64_t cuts_reporters(const struct cuts_setup *setup)
{
    return setup->emulates_servers ? setup->shards * setup->servers
                                   : level_size(setup, setup->depth);
}

/* Nodes of one kind, which divide those below them into equal ranges. */
struct level {
    uint64_t first, size;
};

static uint32_t owner_in(struct level level, uint64_t index, uint64_t count)
{
    return level.size ? (uint32_t)(level.first + index * level.size / count) : NO_NODE;
}

static struct level add_level(struct layout *layout, uint64_t size, enum role role,
                              struct level above)
{
    struct level level = {layout->nodes.count, size};
    for (uint64_t i = 0; i < size; i++)
        layout_add_node(layout, "", "", "", role)->facts.parent = owner_in(above, i, size);
    return level;
}

void cuts_layout(const struct cuts_setup *setup, struct layout *layout)
{
    *layout = (struct layout){.policy = POLICY_REPLACE,
                              .failures = (uint32_t)setup->servers - 1,
                              .copies = (uint32_t)setup->servers};
    struct level leaves = {0};
    add_level(layout, ACCEPTORS, ROLE_ORDERING, leaves);
    for (uint64_t level = 1; level <= setup->depth; level++)
        leaves = add_level(layout, level_size(setup, level), ROLE_AGGREGATOR, leaves);

    /* Below an emulated leaf, servers only open segments, so one set does for all its shards. */
    struct level sets = {0, setup->emulates_servers ? setup->shards : leaves.size};
    struct level servers =
        add_level(layout, sets.size * setup->servers, ROLE_STORAGE, (struct level){0});
    for (uint32_t id = 0; id < setup->shards; id++) {
        struct layout_shard shard = {.first = 1,
                                     .number = id,
                                     .aggregator = owner_in(leaves, id, setup->shards),
                                     .joiner = NO_NODE};
        uint64_t first = servers.first + owner_in(sets, id, setup->shards) * setup->servers;
        for (uint64_t column = 0; column < setup->servers; column++)
            shard.servers[column] = (uint32_t)(first + column);
        vector_push(&layout->shards, shard);
    }
}

void cuts_describe(const struct layout *layout, struct cuts_setup *setup)
{
    uint32_t leaf = layout_shard(layout, 0)->aggregator;
    setup->shards = layout->shards.count;
    setup->servers = layout->copies;
    setup->emulates_servers = leaf == NO_NODE || !layout_is_emulated(layout, leaf);
    setup->depth = setup->fan_out = 0;
    for (uint32_t node = leaf; node != NO_NODE; node = layout_node(layout, node)->parent)
        setup->depth++;
    vector_each (node, &layout->nodes)
        setup->fan_out += node->facts.roles == ROLE_AGGREGATOR && node->facts.parent == NO_NODE;
}
