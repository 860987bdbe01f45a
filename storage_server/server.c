#include "storage_server/server.h"

#include "storage_server/scan.h"

/* Keys that may wait for the index before senders are slowed. */
enum { UNINDEXED_MAX = 200000 };

bool storage_create(struct disk *disk, struct error *error)
{
    return journal_create(disk, STORAGE_JOURNAL, error);
}

struct replica *server_replica(const struct storage_server *server, uint64_t shard)
{
    size_t at = vector_search(&server->replicas, other, (*other)->shard < shard);
    bool found = at < server->replicas.count && server->replicas.items[at]->shard == shard;
    return found ? server->replicas.items[at] : NULL;
}

bool server_has_room(const struct storage_server *server)
{
    return journal_backlog(server->journal) < server->options.window_bytes &&
           server->unindexed < UNINDEXED_MAX;
}

static void add_replica(struct storage_server *server, uint32_t shard, uint8_t column)
{
    struct replica *replica = NEW(struct replica);
    *replica = (struct replica){.server = server,
                                .shard = shard,
                                .column = column,
                                .mark.position = 1,
                                .own_nonce = random_next(&server->network->random),
                                .fetch_column = column};
    vector_push(&server->replicas, replica);
}

struct storage_server *storage_open(struct host *host, const struct storage_options *options,
                                    struct error *error)
{
    struct network *network = &host->network;
    struct storage_server *server = NEW(struct storage_server);
    *server = (struct storage_server){
        .host = host, .network = network, .options = *options, .index_at = NEVER};
    for (uint32_t shard = 0; shard < network->layout->shards.count; shard++) {
        int column = layout_column(network->layout, shard, network->self);
        if (column >= 0)
            add_replica(server, shard, (uint8_t)column);
    }
    uplinks_init(server);
    replication_init(server);
    if (storage_recover(server, error))
        return server;
    storage_destroy(server);
    return NULL;
}

void storage_destroy(struct storage_server *server)
{
    scans_free(server);
    vector_each (replica, &server->replicas)
        replica_free(*replica);
    vector_free(&server->replicas);
    uplinks_free(server);
    replication_free(server);
    checkpoint_free_draft(server);
    vector_free(&server->indexer.entries);
    usage_free(&server->usage);
    if (server->journal)
        journal_destroy(server->journal);
    free(server);
}

void storage_accept(struct storage_server *server, struct connection *connection,
                    enum service service)
{
    if (service == SERVICE_REPLICATION)
        replication_accept(server, connection);
    else if (service == SERVICE_SESSION)
        sessions_accept(server, connection);
    else
        cursors_accept(server, connection);
}

void storage_advance(struct storage_server *server)
{
    vector_each (replica, &server->replicas) {
        replica_advance(*replica);
        catch_up_advance(*replica);
    }
    uplinks_advance(server);
    replication_advance(server);
    sessions_advance(server);
    resolve_advance(server);
    cursors_advance(server);
    checkpoint_advance(server);
    recent_advance(server);
    journal_advance(server->journal);
}
