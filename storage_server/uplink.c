/* A server's dealings with the ordering layer. Local cuts go up the aggregator tree and runs come
 * down it. Whatever is rare or was missed is asked of the leader directly, in a sync. */
#include "aggregator/aggregator.h"
#include "ordering/excerpt.h"
#include "storage_server/server.h"

#define ASK_FOR_RUNS_PERIOD (100 * MILLISECOND)
#define REPORT_BACKLOG_MAX (64 * KIB)

static bool take_order(struct storage_server *server, const struct message *message)
{
    const struct msg_ordered *ordered = &message->ordered;
    if (message->type != MSG_ORDERED ||
        !ordered_is_well_formed(ordered, server->network->layout->shards.count))
        return false;
    server->heard_order_at = server->network->clock.now;
    vector_each (head, &ordered->heads) {
        struct replica *replica = server_replica(server, head->shard);
        if (replica && ordered->tail >= replica->head.position)
            replica->head = (struct mark){head->offset, ordered->tail + 1};
    }
    vector_each (run, &ordered->runs) {
        struct replica *replica = server_replica(server, run->shard);
        if (replica)
            replica_add_run(replica, run);
    }
    return true;
}

static void on_ordered(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)body;
    struct storage_server *server = ((struct uplink *)owner)->server;
    if (!take_order(server, message))
        connection_close(connection);
    else if (message->ordered.version > server->version)
        server->wants_sync = true;
}

static void learn_segments(struct replica *replica, const struct msg_ordered *catalogue)
{
    vector_each (segment, &replica->segments)
        (*segment)->listed = false;
    uint64_t offset = 0;
    vector_each (head, &catalogue->heads)
        if (head->shard == replica->shard)
            offset = head->offset;

    vector_each (facts, &catalogue->segments) {
        if (facts->shard != replica->shard)
            continue;
        struct segment *segment = replica_ensure_segment(replica, facts->id);
        segment->listed = true;
        segment->writer = facts->writer;
        if (!segment->sealed) {
            segment->known_count = facts->count;
            segment->known_offset = offset;
            segment->sealed = facts->sealed;
        }
    }
    vector_each (item, &replica->segments) {
        struct segment *segment = *item;
        bool is_forgotten = !segment->listed && segment->id <= catalogue->version;
        if (is_forgotten && !segment->sealed) {
            segment->known_offset = offset;
            segment->sealed = true;
        }
    }
}

/* A segment has one writer for one process lifetime: we never write to one that we find open. */
static void find_own_segment(struct replica *replica, const struct msg_ordered *catalogue)
{
    struct storage_server *server = replica->server;
    if (replica->own && replica->own->sealed) {
        server->host->note(server->host, "its segment in shard %u was sealed: opening another",
                           replica->shard);
        sessions_end_all(replica);
        replica->own = NULL;
        replica->own_nonce = random_next(&server->network->random);
    }
    if (replica->own)
        return;

    struct msg_open open = {replica->shard, server->network->self, replica->own_nonce, 0};
    vector_each (facts, &catalogue->segments) {
        if (facts->shard != open.shard || facts->writer != open.writer || facts->sealed)
            continue;
        if (facts->nonce == open.nonce) {
            replica->own = replica_find_segment(replica, facts->id);
            replica->own_end = 0;
            memset(replica->copied, 0, sizeof replica->copied);
            return;
        }
        open.replaces = facts->id;
    }
    link_send(&server->to_catalogue, MESSAGE(MSG_OPEN, .open = open));
}

static void on_catalogue(void *owner, struct connection *connection, const struct message *message,
                         struct slice body)
{
    (void)body;
    struct storage_server *server = owner;
    if (!take_order(server, message)) {
        connection_close(connection);
        return;
    }
    /* A sync is linearizable, so this is no older than anything that we have heard. */
    const struct msg_ordered *catalogue = &message->ordered;
    server->syncing = false;
    server->has_catalogue = true;
    server->version = catalogue->version;
    trims_import(&server->trims, catalogue);
    vector_each (replica, &server->replicas) {
        learn_segments(*replica, catalogue);
        find_own_segment(*replica, catalogue);
    }
}

static void send_sync(struct storage_server *server)
{
    VECTOR(struct shard_offset) shards = {0};
    vector_each (replica, &server->replicas)
        vector_push(&shards, (struct shard_offset){(*replica)->mark.offset, (*replica)->shard});
    link_send(&server->to_catalogue,
              MESSAGE(MSG_SYNC, .sync = {server->version, SPAN_OF(&shards)}));
    vector_free(&shards);
    server->wants_sync = false;
    server->syncing = true;
}

static void keep_in_sync(struct storage_server *server)
{
    struct clock *clock = &server->network->clock;
    if (link_advance(&server->to_catalogue)) {
        server->wants_sync = true;
        server->syncing = false;
    }
    vector_each (item, &server->replicas) {
        struct replica *replica = *item;
        if (replica_lacks_run(replica) && clock_due(clock, replica->ask_for_runs_at)) {
            replica->ask_for_runs_at = clock->now + ASK_FOR_RUNS_PERIOD;
            clock_wake_at(clock, replica->ask_for_runs_at);
            server->wants_sync = true;
        }
    }
    if (server->wants_sync && !server->syncing)
        send_sync(server);
}

static uint32_t aggregator_of(const struct replica *replica)
{
    return replica->server->network->layout->shards.items[replica->shard].aggregator;
}

static struct uplink *uplink_of(const struct replica *replica)
{
    vector_each (uplink, &replica->server->uplinks)
        if ((*uplink)->aggregator == aggregator_of(replica))
            return *uplink;
    return NULL;
}

/* A count covers only batches that are synced, with no hole before them. Those already applied
 * need no vouching for, as they are ordered. */
static bool recount(struct segment *segment, uint64_t durable)
{
    uint64_t before = MAX(segment->synced, segment->applied), count = before;
    for (size_t at = segment_search(segment, count); at < segment->pending.count; at++) {
        const struct pending *pending = &segment->pending.items[at];
        if (pending->index != count || pending->location > durable)
            break;
        count += pending->count;
    }
    segment->synced = count;
    return count > before;
}

static void update_local_cut(struct replica *replica)
{
    struct journal *journal = replica->server->journal;
    uint64_t durable = journal_synced(journal);
    vector_each (segment, &replica->segments)
        if (!(*segment)->sealed && recount(*segment, durable))
            uplink_of(replica)->has_news = true;
    if (replica->syncing_location <= durable) {
        replica->synced_offset = replica->syncing_offset;
        replica->syncing_offset = replica->mark.offset;
        replica->syncing_location = journal_end(journal);
    }
}

static void send_report(struct uplink *uplink)
{
    struct storage_server *server = uplink->server;
    VECTOR(struct shard_report) shards = {0};
    VECTOR(struct segment_count) counts = {0};
    vector_each (item, &server->replicas) {
        const struct replica *replica = *item;
        if (aggregator_of(replica) != uplink->aggregator)
            continue;
        size_t first = counts.count;
        vector_each (segment, &replica->segments)
            if (!(*segment)->sealed && (*segment)->synced > 0)
                vector_push(&counts, (struct segment_count){(*segment)->id, (*segment)->synced});
        vector_push(&shards,
                    (struct shard_report){replica->synced_offset, replica->shard,
                                          (uint16_t)(counts.count - first), replica->column,
                                          (uint8_t)(server->network->layout->failures + 1)});
    }
    link_send(&uplink->link, MESSAGE(MSG_REPORT, .report = {SPAN_OF(&shards), SPAN_OF(&counts)}));
    vector_free(&shards);
    vector_free(&counts);
    uplink->has_news = false;
}

void uplinks_advance(struct storage_server *server)
{
    keep_in_sync(server);
    if (server->counted_through != journal_synced(server->journal)) {
        server->counted_through = journal_synced(server->journal);
        vector_each (replica, &server->replicas)
            update_local_cut(*replica);
    }
    vector_each (item, &server->uplinks) {
        struct uplink *uplink = *item;
        uplink->has_news |= link_advance(&uplink->link);
        if (uplink->has_news && link_has_room(&uplink->link, REPORT_BACKLOG_MAX))
            send_report(uplink);
    }
}

void uplinks_init(struct storage_server *server)
{
    static const struct handler from_tree = {.message = on_ordered};
    static const struct handler from_catalogue = {.message = on_catalogue};
    const u32_vector *voters = &server->network->layout->voters;
    link_init(&server->to_catalogue, server->network, SERVICE_CATALOGUE, &from_catalogue, server,
              voters->items, voters->count);
    vector_each (replica, &server->replicas) {
        if (uplink_of(*replica))
            continue;
        struct uplink *uplink = NEW(struct uplink);
        uplink->server = server;
        uplink->aggregator = aggregator_of(*replica);
        aggregator_link_init(&uplink->link, server->network, uplink->aggregator, &from_tree,
                             uplink);
        vector_push(&server->uplinks, uplink);
    }
}

void uplinks_free(struct storage_server *server)
{
    vector_each (uplink, &server->uplinks)
        free(*uplink);
    vector_free(&server->uplinks);
    trims_free(&server->trims);
}
