#include "storage_server/server.h"

#include "aggregator/aggregator.h"
#include "storage_server/scan.h"

/* Keys that may wait for the index before senders are slowed. */
enum { UNINDEXED_MAX = 200000 };

bool storage_create(struct disk *disk, struct error *error)
{
    return journal_create(disk, STORAGE_JOURNAL, (struct slice){0}, error);
}

struct replica *server_replica(const struct storage_server *server, uint64_t shard)
{
    size_t at = vector_search(&server->replicas, other, (*other)->shard < shard);
    bool found = at < server->replicas.count && server->replicas.items[at]->shard == shard;
    return found ? server->replicas.items[at] : NULL;
}

void storage_start_file(struct storage_server *server)
{
    journal_start_file(server->journal);
    journal_append(server->journal, JOURNAL_URGENT, ENTRY_NOTHING, (struct slice){0},
                   (struct slice){0});
}

bool server_has_room(const struct storage_server *server)
{
    return journal_backlog(server->journal) < server->options.window_bytes &&
           server->unindexed < UNINDEXED_MAX;
}

struct replica *server_ensure_replica(struct storage_server *server, uint32_t shard)
{
    struct replica *replica = server_replica(server, shard);
    if (replica)
        return replica;
    replica = NEW(struct replica);
    *replica = (struct replica){.server = server,
                                .shard = shard,
                                .column = -1,
                                .mark.position = 1,
                                .shared_nonce = random_next(&server->network->random)};
    size_t at = vector_search(&server->replicas, other, (*other)->shard < shard);
    vector_insert(&server->replicas, at, replica);
    return replica;
}

struct storage_server *storage_open(struct host *host, const struct storage_options *options,
                                    struct error *error)
{
    struct network *network = &host->network;
    struct storage_server *server = NEW(struct storage_server);
    *server = (struct storage_server){.host = host,
                                      .network = network,
                                      .options = *options,
                                      .archive.facts.end = 1,
                                      .index_at = NEVER};
    sync_init(server);
    scrub_init(server);
    server->extents = extents_open(
        host, &options->extents,
        (struct extent_sources){&server->trims, &server->archive, &server->to_catalogue}, error);
    if (server->extents && space_look_now(server, error) && storage_recover(server, error))
        return server;
    storage_destroy(server);
    return NULL;
}

void storage_destroy(struct storage_server *server)
{
    if (server->extents)
        extents_destroy(server->extents);
    archive_free(&server->archive);
    scans_free(server);
    vector_each (replica, &server->replicas)
        replica_free(*replica);
    vector_free(&server->replicas);
    vector_free(&server->active);
    vector_free(&server->warm);
    vector_free(&server->errands);
    vector_free(&server->mender.wounds);
    vector_free(&server->mender.excused);
    slice_release(&server->mender.good);
    trims_free(&server->trims);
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
    else if (service == SERVICE_READ)
        cursors_accept(server, connection);
    else
        extents_accept(server->extents, connection, service);
}

void storage_advance(struct storage_server *server)
{
    vector_each (replica, &server->active) {
        replica_advance(*replica);
        catch_up_advance(*replica);
        writer_advance(*replica);
    }
    sync_advance(server);
    uplinks_advance(server);
    replication_advance(server);
    supply_advance(server);
    sessions_advance(server);
    resolve_advance(server);
    extents_advance(server->extents);
    cursors_advance(server);
    hot_log_advance(server);
    scrub_advance(server);
    mend_advance(server);
    checkpoint_advance(server);
    recent_advance(server);
    space_advance(server);
    journal_advance(server->journal);
}

void storage_examine(struct storage_server *server, struct msg_pulse *pulse,
                     u32_vector *unreachable)
{
    vector_each (link, &server->peers)
        if (link_is_broken(*link))
            vector_push(unreachable, (*link)->target);
    vector_each (uplink, &server->uplinks)
        aggregator_link_complain(&(*uplink)->link, unreachable);
    hot_log_measure(server);
    pulse->health = space_health(server);
    pulse->room = server->space.known.free;
    pulse->hot_from = server->archive.facts.end;
    pulse->hot_bytes = server->hot.bytes;
    pulse->has_tags = server->has_tags;
}

struct extent_server *storage_extents(const struct storage_server *server)
{
    return server->extents;
}
