/* Start-up: the last checkpoint, and the journal since. If the index is older than the
 * checkpoint, as when it has been deleted, the whole journal is replayed to rebuild it. */
#include "storage_server/server.h"

/* A body that has rotted, or was torn, keeps its place: what follows it is as good as ever. */
static bool replay_batch(struct storage_server *server, const struct journal_entry *entry)
{
    struct batch_entry head;
    if (entry->head.size != sizeof head || !(entry->is_damaged || batch_is_intact(entry->body)))
        return false;
    memcpy(&head, entry->head.data, sizeof head);
    struct batch_header placeholder = {.size = (uint32_t)entry->body.size,
                                       .records = head.records,
                                       .producer = head.producer,
                                       .sequence = head.sequence};
    struct replica *replica = server_ensure_replica(server, head.shard);
    replica_add_batch(replica, replica_ensure_segment(replica, head.segment), head.index,
                      entry->is_damaged ? slice_borrow(&placeholder, sizeof placeholder)
                                        : entry->body,
                      entry->location, NULL);
    return true;
}

static bool replay_run(struct storage_server *server, const struct journal_entry *entry)
{
    struct run run;
    if (entry->head.size != sizeof run)
        return false;
    memcpy(&run, entry->head.data, sizeof run);
    replica_apply(server_ensure_replica(server, run.shard), run, entry->location);
    return true;
}

static bool replay(void *context, const struct journal_entry *entry, struct error *error)
{
    struct storage_server *server = context;
    bool ok = entry->type == ENTRY_BATCH ? replay_batch(server, entry)
              : entry->type == ENTRY_RUN ? replay_run(server, entry)
                                         : entry->type == ENTRY_NOTHING;
    if (!ok)
        return FAIL(error, ERROR_DAMAGED, "the storage journal holds an entry that makes no sense");
    return server->cached_bytes < server->options.cache_bytes || recent_index_now(server, error);
}

static bool load(struct storage_server *server, struct slice state, struct error *error)
{
    struct host *host = server->host;
    uint64_t indexed;
    if (!index_get_mark(host->index, &indexed, error))
        return false;
    if (indexed >= journal_checkpoint_end(server->journal))
        return checkpoint_adopt(server, state, error) &&
               journal_replay(server->journal, false, replay, server, error);

    host->note(host, "rebuilding the index from the journal");
    if (!journal_replay(server->journal, true, replay, server, error) ||
        !recent_index_now(server, error))
        return false;
    index_set_mark(host->index, journal_checkpoint_end(server->journal));
    return host->index->commit(host->index, error) && host->index->flush(host->index, error) &&
           checkpoint_adopt(server, state, error);
}

static uint64_t applied_end(void *server, uint32_t shard)
{
    const struct replica *replica = server_replica(server, shard);
    return replica ? replica->mark.position : 0;
}

bool storage_recover(struct storage_server *server, struct error *error)
{
    struct journal_options options = {.name = STORAGE_JOURNAL,
                                      .salt = server->options.store_id,
                                      .lane = LANE_STORAGE,
                                      .file_bytes = server->options.file_bytes,
                                      .write_bytes = server->options.write_bytes,
                                      .spares_max = server->options.spare_files};
    struct slice state;
    server->journal = journal_open(server->host, &options, &state, error);
    if (!server->journal)
        return false;
    /* If the journal has lost its tail, the index may know of batches that are no longer there. */
    bool ok = load(server, state, error) && recent_index_now(server, error) &&
              index_cut_back(server->host->index, applied_end, server, error);
    slice_release(&state);
    vector_each (replica, &server->replicas)
        (*replica)->recent_from = (*replica)->mark.position;
    /* Or the first producer would wait for that, which on a spare is in the middle of a failover.
     */
    if (ok && server->space.room < ROOM_LOW)
        storage_start_file(server);
    return ok;
}
