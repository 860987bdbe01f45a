#include "reconfig/placement.h"

#include "base/memory.h"

/* An open shard outweighs any number of closed ones, which only break ties. */
#define OPEN_SHARD_LOAD (UINT64_C(1) << 32)

/* How many of the servers would fail with this node. */
static uint32_t count_neighbours(const struct layout *layout, const uint32_t *servers, size_t count,
                                 uint32_t node)
{
    const char *domain = layout->nodes.items[node].domain;
    uint32_t neighbours = 0;
    for (size_t i = 0; i < count && *domain; i++)
        neighbours +=
            servers[i] != NO_NODE && strcmp(layout->nodes.items[servers[i]].domain, domain) == 0;
    return neighbours;
}

/* The fewest of that many servers that some domain has to hold. Health does not enter into it: a
 * domain that is down is waited for. */
static uint32_t domain_limit(const struct layout *layout, uint32_t wanted)
{
    uint32_t limit = 1;
    for (; limit < wanted; limit++) {
        uint32_t servers[PIECES_MAX], count = 0;
        for (uint32_t node = 0; node < layout->nodes.count && count < wanted; node++)
            if (layout_can_store(layout, node) &&
                count_neighbours(layout, servers, count, node) < limit)
                servers[count++] = node;
        if (count == wanted)
            break;
    }
    return limit;
}

static uint64_t *measure_loads(const struct layout *layout)
{
    uint64_t *loads = allocate_zeroed(layout->nodes.count, sizeof *loads);
    vector_each (shard, &layout->shards) {
        for (uint32_t column = 0; column < layout->copies; column++)
            loads[shard->servers[column]] +=
                shard->state == SHARD_OPEN ? OPEN_SHARD_LOAD : shard->state == SHARD_CLOSED;
        if (shard->joiner != NO_NODE)
            loads[shard->joiner]++;
    }
    return loads;
}

static bool can_join(const struct layout *layout, const struct placement_advice *advice,
                     const uint32_t *servers, uint32_t count, uint32_t node)
{
    if (!layout_can_store(layout, node) ||
        !(advice ? advice->is_fit(advice->context, node)
                 : layout_node(layout, node)->health == HEALTH_UP))
        return false;
    for (uint32_t column = 0; column < count; column++)
        if (servers[column] == node || (advice && advice->can_talk && servers[column] != NO_NODE &&
                                        !advice->can_talk(advice->context, servers[column], node)))
            return false;
    return true;
}

bool placement_spread(const struct layout *layout, const struct placement_advice *advice,
                      const uint64_t *loads, uint32_t *servers, uint32_t count)
{
    uint32_t chosen[PIECES_MAX], limit = domain_limit(layout, count);
    memcpy(chosen, servers, count * sizeof *chosen);
    for (uint32_t column = 0; column < count; column++) {
        if (chosen[column] != NO_NODE)
            continue;
        uint32_t best = NO_NODE;
        for (uint32_t node = 0; node < layout->nodes.count; node++)
            if ((best == NO_NODE || loads[node] < loads[best]) &&
                can_join(layout, advice, chosen, count, node) &&
                count_neighbours(layout, chosen, count, node) < limit)
                best = node;
        if (best == NO_NODE)
            return false;
        chosen[column] = best;
    }
    memcpy(servers, chosen, count * sizeof *chosen);
    return true;
}

bool placement_fill(const struct layout *layout, const struct placement_advice *advice,
                    uint32_t *servers)
{
    uint64_t *loads = measure_loads(layout);
    bool ok = placement_spread(layout, advice, loads, servers, layout->copies);
    free(loads);
    return ok;
}

bool placement_choose(const struct layout *layout, const struct placement_advice *advice,
                      uint32_t *servers)
{
    uint32_t chosen[COPIES_MAX];
    for (size_t column = 0; column < LENGTH(chosen); column++)
        chosen[column] = NO_NODE;
    if (!placement_fill(layout, advice, chosen))
        return false;
    memcpy(servers, chosen, layout->copies * sizeof *chosen);
    return true;
}

bool placement_is_crowded(const struct layout *layout, const uint32_t *servers, uint32_t count,
                          uint32_t node)
{
    uint32_t together = count_neighbours(layout, servers, count, node);
    return together > 1 && together > domain_limit(layout, count);
}
