/* Our copy of the catalogue. Whatever is rare, or was missed on its way down the aggregator tree,
 * is asked of the leader directly. */
#include "ordering/excerpt.h"
#include "storage_server/server.h"

#define ASK_FOR_RUNS_PERIOD (100 * MILLISECOND)
#define TELL_WHOLE_PERIOD SECOND

bool take_order(struct storage_server *server, const struct message *message)
{
    const struct msg_ordered *ordered = &message->ordered;
    if (message->type != MSG_ORDERED ||
        !ordered_is_well_formed(ordered, server->network->layout->shards.count))
        return false;
    server->heard_order_at = server->network->clock.now;
    vector_each (head, &ordered->heads) {
        struct replica *replica = server_replica(server, head->shard);
        if (replica && !replica->is_closed && ordered->tail >= replica->head.position)
            replica->head = (struct mark){head->offset, ordered->tail + 1};
    }
    vector_each (run, &ordered->runs) {
        struct replica *replica = server_replica(server, run->shard);
        if (replica && replica->column >= 0)
            replica_add_run(replica, run);
    }
    return true;
}

/* The catalogue lists only open segments. */
static void learn_segments(struct replica *replica, const struct msg_ordered *catalogue,
                           uint64_t offset)
{
    vector_each (facts, &catalogue->segments) {
        if (facts->shard != replica->shard)
            continue;
        struct segment *segment = replica_ensure_segment(replica, facts->id);
        segment->listed_at = catalogue->version;
        segment->writer = facts->writer;
        segment->known_count = facts->count;
        segment->known_offset = offset;
    }
    replica->version = catalogue->version;
    vector_each (segment, &replica->segments)
        if ((*segment)->id <= catalogue->version && (*segment)->listed_at < catalogue->version)
            segment_seal(replica, *segment);
}

/* A sync is linearizable, so this is no older than anything that we had heard when we asked. */
static void on_sync(struct storage_server *server, const struct msg_ordered *catalogue,
                    const struct msg_archive *news)
{
    extents_before_sync(server->extents, catalogue, news);
    server->syncing = false;
    server->has_catalogue = server->has_ungranted_session = true;
    server->version = catalogue->version;
    trims_import(&server->trims, catalogue);
    if (news)
        archive_import(&server->archive, &server->trims, news);
    extents_after_sync(server->extents, catalogue->version);
    vector_each (head, &catalogue->heads) {
        struct replica *replica = server_replica(server, head->shard);
        if (replica && !replica_lacks_run(replica))
            replica->ask_for_runs_at = 0;
        if (replica && !replica->is_closed) {
            learn_segments(replica, catalogue, head->offset);
            writer_on_sync(replica, catalogue);
        }
    }
    sessions_ask_again(server);
}

static bool take_sync(struct storage_server *server, const struct message *message,
                      struct slice body)
{
    struct message news = {0};
    bool ok = (body.size == 0 ||
               (message_decode(body.data, body.size, &news) && news.type == MSG_ARCHIVE &&
                archive_is_well_formed(&news.archive, server->network->layout))) &&
              take_order(server, message);
    if (ok)
        on_sync(server, &message->ordered, body.size > 0 ? &news.archive : NULL);
    message_release(&news);
    return ok;
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    struct storage_server *server = owner;
    if (message->type == MSG_ANSWER)
        server->wants_sync = true;
    else if (message->type == MSG_FAILURE && message->failure.request)
        sessions_on_refusal(server, &message->failure);
    else if (!take_sync(server, message, body))
        connection_close(connection);
}

void sync_init(struct storage_server *server)
{
    static const struct handler handler = {.message = on_message};
    link_init(&server->to_catalogue, server->network, SERVICE_CATALOGUE, &handler, server,
              LINK_TO_NODE, NO_NODE);
}

static void send_sync(struct storage_server *server)
{
    VECTOR(struct shard_offset) shards = {0};
    vector_each (replica, &server->active)
        if (!replica_is_joining(*replica))
            vector_push(&shards, (struct shard_offset){(*replica)->mark.offset, (*replica)->shard});
    link_send(&server->to_catalogue,
              MESSAGE(MSG_SYNC, .sync = {server->version, SPAN_OF(&shards)}));
    vector_free(&shards);
    server->wants_sync = false;
    server->syncing = true;
}

static void tell_if_whole(struct replica *replica)
{
    struct storage_server *server = replica->server;
    struct clock *clock = &server->network->clock;
    if (!replica->is_closed || replica->mark.offset < replica->head.offset || replica->wounds > 0 ||
        replica->mark_location > journal_synced(server->journal) ||
        !clock_due(clock, replica->tell_whole_at))
        return;
    replica->tell_whole_at = clock->now + TELL_WHOLE_PERIOD;
    clock_wake_at(clock, replica->tell_whole_at);
    link_send(&server->to_catalogue, MESSAGE(MSG_CHANGE, .change = {.kind = CHANGE_HAS_WHOLE,
                                                                    .node = server->network->self,
                                                                    .shard = replica->shard}));
}

void sync_advance(struct storage_server *server)
{
    struct clock *clock = &server->network->clock;
    if (link_advance(&server->to_catalogue)) {
        server->wants_sync = true;
        server->syncing = false;
    }
    link_watch(&server->to_catalogue, server->syncing ? QUIET_BRIEFLY : 2 * SECOND);
    vector_each (item, &server->active) {
        struct replica *replica = *item;
        tell_if_whole(replica);
        if (replica_lacks_run(replica) && !replica_is_joining(replica) &&
            clock_due(clock, replica->ask_for_runs_at)) {
            replica->ask_for_runs_at = clock->now + ASK_FOR_RUNS_PERIOD;
            clock_wake_at(clock, replica->ask_for_runs_at);
            server->wants_sync = true;
        }
    }
    if (server->wants_sync && !server->syncing)
        send_sync(server);
}
