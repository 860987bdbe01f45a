/* A layout on the wire and on disk. */
#include "base/check.h"
#include "base/memory.h"
#include "wire/layout.h"

enum { NAMES_OF_A_NODE = 3 };

struct message layout_message(const struct layout *layout, struct layout_scratch *scratch)
{
    *scratch = (struct layout_scratch){0};
    vector_each (node, &layout->nodes) {
        const char *names[NAMES_OF_A_NODE] = {node->address, node->directory, node->domain};
        vector_push(&scratch->nodes, node->facts);
        vector_append(&scratch->names, names, LENGTH(names));
    }
    return *MESSAGE(MSG_LAYOUT, .layout = {layout->cluster,
                                           layout->version,
                                           layout->policy,
                                           layout->failures,
                                           SPAN_OF(&scratch->nodes),
                                           SPAN_OF(&scratch->names),
                                           SPAN_OF(&layout->shards),
                                           {&layout->tuning, 1},
                                           SPAN_OF(&layout->map.partitions),
                                           {(const char *const *)layout->map.lows.items,
                                            layout->map.lows.count},
                                           SPAN_OF(&layout->map.checkpoints)});
}

void layout_scratch_free(struct layout_scratch *scratch)
{
    vector_free(&scratch->nodes);
    vector_free(&scratch->names);
}

static bool is_node_or_none(const struct msg_layout *layout, uint32_t node)
{
    return node == NO_NODE || node < layout->nodes.count;
}

static bool nodes_make_sense(const struct msg_layout *layout)
{
    size_t voters = 0;
    vector_each (node, &layout->nodes) {
        if (!is_node_or_none(layout, node->parent) || node->standing > NODE_REMOVED ||
            node->health > HEALTH_DOWN)
            return false;
        voters += node->votes != 0;
    }
    vector_each (node, &layout->nodes) {
        size_t depth = 0;
        for (uint32_t up = node->parent; up != NO_NODE; up = layout->nodes.items[up].parent)
            if (++depth > layout->nodes.count)
                return false;
    }
    return voters >= 1 && voters <= VOTERS_MAX + 1 && layout->nodes.count <= NODES_MAX &&
           layout->names.count == NAMES_OF_A_NODE * layout->nodes.count;
}

static bool shards_make_sense(const struct msg_layout *layout)
{
    uint32_t copies = policy_copies(layout->policy, layout->failures);
    bool any_is_open = false;
    vector_each (shard, &layout->shards) {
        for (uint32_t column = 0; column < copies; column++)
            if (shard->servers[column] >= layout->nodes.count)
                return false;
        if (!is_node_or_none(layout, shard->aggregator) ||
            !is_node_or_none(layout, shard->joiner) || shard->leaver >= copies ||
            shard->state > SHARD_RELEASED)
            return false;
        any_is_open |= shard->state == SHARD_OPEN;
    }
    return any_is_open;
}

bool layout_from_message(struct layout *layout, const struct message *message)
{
    const struct msg_layout *source = &message->layout;
    if (message->type != MSG_LAYOUT || source->policy >= POLICY_COUNT ||
        source->failures > COPIES_MAX / 2 || source->tuning.count != 1 ||
        !nodes_make_sense(source) || !shards_make_sense(source) || !map_is_well_formed(source))
        return false;

    layout_free(layout);
    *layout = (struct layout){source->cluster, source->version, source->policy, source->failures,
                              policy_copies(source->policy, source->failures)};
    layout->tuning = source->tuning.items[0];
    for (size_t i = 0; i < source->nodes.count; i++) {
        const char *const *names = source->names.items + NAMES_OF_A_NODE * i;
        layout_add_node(layout, names[0], names[1], names[2], 0)->facts = source->nodes.items[i];
    }
    vector_append(&layout->shards, source->shards.items, source->shards.count);
    map_import(&layout->map, source);
    return true;
}

void layout_encode(const struct layout *layout, byte_vector *out)
{
    struct layout_scratch scratch;
    struct message message = layout_message(layout, &scratch);
    message_encode(&message, out);
    layout_scratch_free(&scratch);
}

bool layout_decode(struct layout *layout, const uint8_t *data, size_t size)
{
    struct message message;
    bool ok = message_decode(data, size, &message) && layout_from_message(layout, &message);
    message_release(&message);
    return ok;
}

void layout_copy(struct layout *target, const struct layout *source)
{
    struct layout_scratch scratch;
    struct message message = layout_message(source, &scratch);
    CHECK(layout_from_message(target, &message));
    layout_scratch_free(&scratch);
}
