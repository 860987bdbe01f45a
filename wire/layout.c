#include "wire/layout.h"

#include "base/memory.h"

void layout_add_node(struct layout *layout, const char *address, const char *directory,
                     uint32_t roles)
{
    if (roles & ROLE_ORDERING)
        vector_push(&layout->voters, (uint32_t)layout->nodes.count);
    vector_push(&layout->nodes,
                (struct layout_node){copy_string(address), copy_string(directory), roles, NO_NODE});
}

int layout_column(const struct layout *layout, uint32_t shard, uint32_t node)
{
    for (uint32_t column = 0; column < layout->copies; column++)
        if (layout->shards.items[shard].servers[column] == node)
            return (int)column;
    return -1;
}

static bool makes_sense(const struct msg_welcome *welcome)
{
    size_t nodes = welcome->addresses.count;
    bool has_voter = false;
    vector_each (roles, &welcome->roles)
        has_voter |= (*roles & ROLE_ORDERING) != 0;
    vector_each (server, &welcome->servers)
        if (*server >= nodes)
            return false;
    return has_voter && welcome->directories.count == nodes && welcome->roles.count == nodes &&
           welcome->copies >= 1 && welcome->copies <= COPIES_MAX && welcome->servers.count > 0 &&
           welcome->servers.count % welcome->copies == 0;
}

bool layout_from_welcome(struct layout *layout, const struct msg_welcome *welcome)
{
    if (!makes_sense(welcome))
        return false;
    layout->cluster = welcome->cluster;
    layout->failures = welcome->failures;
    layout->copies = welcome->copies;
    for (size_t i = 0; i < welcome->addresses.count; i++)
        layout_add_node(layout, welcome->addresses.items[i], welcome->directories.items[i],
                        welcome->roles.items[i]);
    for (size_t i = 0; i < welcome->servers.count; i += welcome->copies) {
        struct layout_shard shard = {.aggregator = NO_NODE};
        memcpy(shard.servers, welcome->servers.items + i, welcome->copies * sizeof *shard.servers);
        vector_push(&layout->shards, shard);
    }
    return true;
}

void layout_free(struct layout *layout)
{
    vector_each (node, &layout->nodes) {
        free(node->address);
        free(node->directory);
    }
    vector_free(&layout->nodes);
    vector_free(&layout->shards);
    vector_free(&layout->voters);
}
