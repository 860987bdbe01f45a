/* Local cuts go up the aggregator tree, and runs come down it. */
#include "aggregator/aggregator.h"
#include "storage_server/server.h"

#define REPORT_BACKLOG_MAX (64 * KIB)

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

/* A count covers only batches that are synced, with no hole before them. Those already applied
 * need no vouching for, as they are ordered. */
static bool recount(struct segment *segment, uint64_t durable)
{
    uint64_t before = MAX(segment->synced, segment->applied), count = before;
    for (size_t at = segment_search(segment, count); at < segment->pending.count; at++) {
        const struct pending *pending = &segment->pending.items[at];
        if (pending->index != count || pending->location > durable ||
            is_placeholder(pending->batch))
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
            replica->uplink->has_news = true;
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
    vector_each (item, &server->active) {
        const struct replica *replica = *item;
        if (replica->uplink != uplink)
            continue;
        size_t first = counts.count;
        vector_each (segment, &replica->segments)
            if (!(*segment)->sealed && (*segment)->synced > (*segment)->applied)
                vector_push(&counts, (struct segment_count){(*segment)->id, (*segment)->synced});
        vector_push(&shards, (struct shard_report){
                                 replica->synced_offset, replica->shard,
                                 (uint16_t)(counts.count - first), (uint8_t)replica->column,
                                 (uint8_t)(server->network->layout->failures + 1)});
    }
    link_send(&uplink->link, MESSAGE(MSG_REPORT, .report = {SPAN_OF(&shards), SPAN_OF(&counts),
                                                            uplink->wants_tail}));
    vector_free(&shards);
    vector_free(&counts);
    uplink->has_news = false;
}

void uplinks_advance(struct storage_server *server)
{

    if (server->counted_through != journal_synced(server->journal)) {
        server->counted_through = journal_synced(server->journal);
        vector_each (replica, &server->active)
            if ((*replica)->uplink)
                update_local_cut(*replica);
    }
    vector_each (item, &server->uplinks) {
        struct uplink *uplink = *item;
        /* Only readers' watermarks need the tail. */
        bool wants_tail = server->cursors != NULL;
        uplink->has_news |= link_advance(&uplink->link) || uplink->wants_tail != wants_tail;
        uplink->wants_tail = wants_tail;
        link_watch(&uplink->link, SECOND);
        if (uplink->has_news && link_has_room(&uplink->link, REPORT_BACKLOG_MAX))
            send_report(uplink);
    }
}

static struct uplink *uplink_to(struct storage_server *server, uint32_t aggregator)
{
    static const struct handler handler = {.message = on_ordered};
    vector_each (known, &server->uplinks)
        if ((*known)->aggregator == aggregator)
            return *known;
    struct uplink *uplink = NEW(struct uplink);
    uplink->server = server;
    uplink->aggregator = aggregator;
    link_init(&uplink->link, server->network, SERVICE_AGGREGATOR, &handler, uplink, LINK_TO_NODE,
              NO_NODE);
    vector_push(&server->uplinks, uplink);
    return uplink;
}

/* Aggregators forget their tallies when the layout changes, so each hears everything again. */
void uplinks_reconfigure(struct storage_server *server)
{
    const struct layout *layout = server->network->layout;
    vector_each (uplink, &server->uplinks)
        (*uplink)->has_news = false;
    vector_each (item, &server->active) {
        struct replica *replica = *item;
        uint32_t aggregator =
            layout_route(layout, layout_shard(layout, replica->shard)->aggregator);
        replica->uplink = replica->is_closed ? NULL : uplink_to(server, aggregator);
        if (replica->uplink)
            replica->uplink->has_news = true;
    }
    size_t kept = 0;
    vector_each (item, &server->uplinks) {
        struct uplink *uplink = *item;
        if (uplink->has_news) {
            aggregator_link_route(&uplink->link, uplink->aggregator);
            server->uplinks.items[kept++] = uplink;
        } else {
            link_end(&uplink->link);
            free(uplink);
        }
    }
    server->uplinks.count = kept;
    server->counted_through = 0;
}

void uplinks_free(struct storage_server *server)
{
    vector_each (uplink, &server->uplinks)
        free(*uplink);
    vector_free(&server->uplinks);
}
