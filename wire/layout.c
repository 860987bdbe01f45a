#include "wire/layout.h"

#include "base/memory.h"

struct layout_node *layout_add_node(struct layout *layout, const char *address,
                                    const char *directory, const char *domain, uint32_t roles)
{
    struct node_facts facts = {.number = (uint32_t)layout->nodes.count,
                               .parent = NO_NODE,
                               .roles = (uint8_t)roles,
                               .votes = (roles & ROLE_ORDERING) != 0,
                               .is_configured = true};
    vector_push(&layout->nodes, (struct layout_node){copy_string(address), copy_string(directory),
                                                     copy_string(domain), facts});
    return &vector_last(&layout->nodes);
}

void layout_place_node(struct layout *layout, uint32_t node, char *address, char *directory)
{
    struct layout_node *placed = &layout->nodes.items[node];
    free(placed->address);
    free(placed->directory);
    placed->address = address;
    placed->directory = directory;
}

struct layout_shard *layout_add_shard(struct layout *layout, const uint32_t *servers)
{
    struct layout_shard shard = {.first = 1,
                                 .number = layout_shard_numbers(layout),
                                 .aggregator = NO_NODE,
                                 .joiner = NO_NODE};
    memcpy(shard.servers, servers, layout->copies * sizeof *servers);
    vector_push(&layout->shards, shard);
    return &vector_last(&layout->shards);
}

uint32_t layout_find_node(const struct layout *layout, uint32_t number)
{
    vector_each (node, &layout->nodes)
        if (node->facts.number == number && node->facts.standing < NODE_LOST)
            return (uint32_t)(node - layout->nodes.items);
    return NO_NODE;
}

uint32_t layout_find_shard(const struct layout *layout, uint32_t number)
{
    vector_each (shard, &layout->shards)
        if (shard->number == number && shard->state == SHARD_OPEN)
            return (uint32_t)(shard - layout->shards.items);
    return NO_SHARD;
}

uint32_t layout_shard_numbers(const struct layout *layout)
{
    uint32_t count = 0;
    vector_each (shard, &layout->shards)
        count = MAX(count, shard->number + 1);
    return count;
}

size_t layout_voters(const struct layout *layout, uint32_t voters[VOTERS_MAX + 1])
{
    size_t count = 0;
    for (uint32_t node = 0; node < layout->nodes.count && count <= VOTERS_MAX; node++)
        if (layout_node(layout, node)->votes)
            voters[count++] = node;
    return count;
}

uint32_t layout_server(const struct layout *layout, uint32_t shard, uint32_t column)
{
    const struct layout_shard *facts = layout_shard(layout, shard);
    return column < layout->copies ? facts->servers[column] : facts->joiner;
}

int layout_column(const struct layout *layout, uint32_t shard, uint32_t node)
{
    if (node == NO_NODE || shard >= layout->shards.count ||
        layout_shard(layout, shard)->state == SHARD_RELEASED)
        return -1;
    for (uint32_t column = 0; column <= layout->copies; column++)
        if (layout_server(layout, shard, column) == node)
            return (int)column;
    return -1;
}

uint32_t layout_count_health(const struct layout *layout, uint32_t shard, enum health health)
{
    uint32_t count = 0;
    for (uint32_t column = 0; column < layout->copies; column++)
        count += layout_node(layout, layout_server(layout, shard, column))->health == health;
    return count;
}

bool layout_is_writable(const struct layout *layout, uint32_t shard)
{
    return layout_shard(layout, shard)->state == SHARD_OPEN &&
           layout_count_health(layout, shard, HEALTH_UP) > layout->failures;
}

bool layout_needs_node(const struct layout *layout, uint32_t node)
{
    for (uint32_t shard = 0; shard < layout->shards.count; shard++)
        if (layout_column(layout, shard, node) >= 0)
            return true;
    vector_each (facts, &layout->map.partitions)
        if (partition_is_on(facts, node))
            return true;
    return layout_node(layout, node)->votes || layout_node(layout, node)->has_pieces;
}

uint32_t layout_route(const struct layout *layout, uint32_t aggregator)
{
    for (; aggregator != NO_NODE; aggregator = layout_node(layout, aggregator)->parent) {
        const struct node_facts *facts = layout_node(layout, aggregator);
        if (facts->standing == NODE_ACTIVE && facts->health != HEALTH_DOWN && !facts->is_bypassed)
            break;
    }
    return aggregator;
}

void layout_free(struct layout *layout)
{
    vector_each (node, &layout->nodes) {
        free(node->address);
        free(node->directory);
        free(node->domain);
    }
    vector_free(&layout->nodes);
    vector_free(&layout->shards);
    map_free(&layout->map);
}
