/* Opening, closing and relocating shards: all that the three policies are made of. */
#include "base/memory.h"
#include "ordering/commands.h"
#include "ordering/history.h"

static bool is_active_with(const struct layout *layout, uint32_t node, enum role role)
{
    return node < layout->nodes.count && layout_node(layout, node)->standing == NODE_ACTIVE &&
           (layout_node(layout, node)->roles & role);
}

static bool check_servers(const struct layout *layout, const struct msg_change *change,
                          struct error *error)
{
    const uint32_t *servers = change->servers.items;
    if (change->servers.count != layout->copies)
        return FAIL(error, ERROR_INVALID, "a shard of this cluster has %u servers, not %zu",
                    layout->copies, change->servers.count);
    for (size_t column = 0; column < layout->copies; column++) {
        if (!is_active_with(layout, servers[column], ROLE_STORAGE))
            return FAIL(error, ERROR_INVALID,
                        "a shard's servers must have the storage role, and not be draining");
        for (size_t earlier = 0; earlier < column; earlier++)
            if (servers[earlier] == servers[column])
                return FAIL(error, ERROR_INVALID, "node %u is listed twice",
                            layout_node(layout, servers[column])->number);
    }
    return true;
}

static struct layout_shard *open_shard(struct catalogue *catalogue, const uint32_t *servers,
                                       uint32_t aggregator)
{
    struct layout_shard *shard = layout_add_shard(&catalogue->layout, servers);
    shard->first = catalogue->tail + 1;
    shard->aggregator = aggregator;
    vector_push(&catalogue->shards, (struct catalogue_shard){0});
    return shard;
}

static bool add_shard(struct catalogue *catalogue, const struct msg_change *change,
                      struct error *error)
{
    const struct layout *layout = &catalogue->layout;
    if (change->node != NO_NODE && !is_active_with(layout, change->node, ROLE_AGGREGATOR))
        return FAIL(error, ERROR_INVALID, "a shard's aggregator must have that role");
    if (!check_servers(layout, change, error))
        return false;
    open_shard(catalogue, change->servers.items, change->node);
    return true;
}

static bool close_shard(struct catalogue *catalogue, const struct msg_change *change,
                        struct error *error)
{
    struct layout *layout = &catalogue->layout;
    struct layout_shard old = *layout_shard(layout, change->shard);
    size_t open_shards = 0;
    vector_each (shard, &layout->shards)
        open_shards += shard->state == SHARD_OPEN;
    bool has_successor = change->kind == CHANGE_REOPEN || change->servers.count > 0;
    if (old.state != SHARD_OPEN)
        return FAIL(error, ERROR_INVALID, "shard %u has just been closed", old.number);
    if (!has_successor && open_shards == 1)
        return FAIL(error, ERROR_INVALID, "shard %u is the last that is open", old.number);
    if (has_successor && !check_servers(layout, change, error))
        return false;

    struct layout_shard *closed = &layout->shards.items[change->shard];
    closed->state = SHARD_CLOSED;
    closed->end =
        (struct mark){catalogue->shards.items[change->shard].ordered, catalogue->tail + 1};
    if (has_successor)
        open_shard(catalogue, change->servers.items, old.aggregator);
    if (change->kind == CHANGE_REOPEN)
        vector_last(&layout->shards).number = old.number;
    return true;
}

static bool set_joiner(struct layout *layout, const struct msg_change *change, struct error *error)
{
    struct layout_shard *shard = &layout->shards.items[change->shard];
    bool can_join = is_active_with(layout, change->node, ROLE_STORAGE) &&
                    layout_column(layout, change->shard, change->node) < 0;
    if (shard->state != SHARD_CLOSED || change->value >= layout->copies ||
        (change->node != NO_NODE && !can_join))
        return FAIL(error, ERROR_INVALID, "the node cannot copy that shard");
    shard->joiner = change->node;
    shard->leaver = (uint16_t)change->value;
    return true;
}

/* A joiner takes its column only with every record synced, so none loses a copy. */
static bool note_whole(struct catalogue *catalogue, const struct msg_change *change,
                       struct error *error)
{
    const struct layout *layout = &catalogue->layout;
    struct layout_shard *shard = &layout->shards.items[change->shard];
    int column = layout_column(layout, change->shard, change->node);
    if (shard->state != SHARD_CLOSED || column < 0 || (shard->whole & 1U << column))
        return FAIL(error, ERROR_INVALID, "that is no news");
    if (change->node == shard->joiner) {
        column = shard->leaver;
        shard->servers[column] = shard->joiner;
        shard->joiner = NO_NODE;
    }
    shard->whole |= 1U << column;
    if ((uint32_t)__builtin_popcount(shard->whole) > layout->failures)
        history_note_synced(&catalogue->shards.items[change->shard], UINT64_MAX);
    return true;
}

bool apply_shard_change(struct catalogue *catalogue, const struct msg_change *change,
                        struct error *error)
{
    if (change->kind == CHANGE_ADD_SHARD)
        return add_shard(catalogue, change, error);
    if (change->shard >= catalogue->shards.count)
        return FAIL(error, ERROR_INVALID, "there is no such shard");
    if (change->kind == CHANGE_SET_JOINER)
        return set_joiner(&catalogue->layout, change, error);
    if (change->kind == CHANGE_HAS_WHOLE)
        return note_whole(catalogue, change, error);
    return close_shard(catalogue, change, error);
}

bool release_spent_shards(struct catalogue *catalogue)
{
    uint64_t floor = archive_hot_floor(&catalogue->archive, &catalogue->trims);
    bool any = false;
    for (size_t id = 0; id < catalogue->shards.count; id++) {
        struct layout_shard *shard = &catalogue->layout.shards.items[id];
        if (shard->state != SHARD_CLOSED || (shard->end.offset > 0 && shard->end.position > floor))
            continue;
        shard->state = SHARD_RELEASED;
        shard->joiner = NO_NODE;
        history_note_synced(&catalogue->shards.items[id], UINT64_MAX);
        any = true;
    }
    return any;
}
