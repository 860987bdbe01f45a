/* Follows the layout: which shards this server has, in what part, and who its peers are. */
#include "storage_server/server.h"

/* A shard that has closed says so once, and then nobody need tell us where it ends. */
static void take_part(struct replica *replica, int column)
{
    const struct layout_shard *shard =
        layout_shard(replica->server->network->layout, replica->shard);
    replica->column = column;
    replica->is_closed = shard->state != SHARD_OPEN;
    replica->catch_up.attempts = 0;
    if (replica->is_closed) {
        replica->head = shard->end;
        vector_each (segment, &replica->segments)
            segment_seal(replica, *segment);
    }
    bool is_whole = column >= 0 && (shard->whole & 1U << column);
    if (column >= 0)
        replica_advance(replica);
    /* A node that has lost the tail of its journal has work to do even so. */
    if (column >= 0 && !(is_whole && replica->mark.offset >= replica->head.offset))
        vector_push(&replica->server->active, replica);
    else
        replica_drop_pending(replica);
}

void storage_reconfigure(struct storage_server *server)
{
    const struct network *network = server->network;
    const struct layout *layout = network->layout;
    if (server->layout_version != layout->version) {
        server->layout_version = layout->version;
        server->wants_sync = true;
        server->active.count = 0;
        for (uint32_t shard = 0; shard < layout->shards.count; shard++) {
            int column = layout_column(layout, shard, network->self);
            if (column >= 0 || server_replica(server, shard))
                take_part(server_ensure_replica(server, shard), column);
        }
        replication_reconfigure(server);
    }
    uplinks_reconfigure(server);
    link_point_at(&server->to_catalogue, network->leader);
}

bool replica_is_joining(const struct replica *replica)
{
    return replica->column == (int)replica->server->network->layout->copies;
}

bool replica_serves(const struct replica *replica, struct connection *connection)
{
    if (replica && replica->column >= 0 && !replica_is_joining(replica))
        return true;
    connection_refuse(connection, ERROR_UNAVAILABLE, "the node does not have that shard");
    return false;
}
