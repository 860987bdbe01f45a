/* Subscriptions. A cursor scans from its position to the replica's watermark whenever its
 * connection has room, so catching up and following are the same thing, paced by the reader.
 * One that is for the extents takes its records from a recall instead. */
#include <utlist.h>

#include "storage_server/delivery.h"
#include "storage_server/scan.h"

/* An idle reader is told this often that we still hear from the ordering layer. */
#define SIGN_OF_LIFE_PERIOD (400 * MILLISECOND)

/* A reader that takes nothing for this long gives up its memory to others that wait. */
#define STALLED_AFTER SECOND
/* A reader pings only when its program calls it, which may be seldom. */
#define READER_SILENCE_MAX (60 * SECOND)

/* In units of the scan size: for all readers together, and the guess for a scan under way. */
/* Sockets swallow the first few scans, even for a reader that wants one record. */
enum { SCANS_MAX = 4, READ_AHEAD_AFTER = 6 };
enum { READERS_BUDGET = 48, SCAN_CHARGE = 8 };
/* A message has at most one section for this many bytes of the scan size. */
enum { SECTION_CHARGE = 64 };

struct cursor {
    struct storage_server *server;
    struct connection *connection;
    /* Both are NULL while there is no subscription. */
    struct replica *replica;
    struct recall *recall;
    uint64_t request, version;
    struct query query;
    VECTOR(struct scan *) scans; /* The first is from its position, and the rest read ahead. */
    size_t batches_sent;         /* Of the first scan, */
    struct batch_rest rest;      /* and what is left of its next, if that has been begun. */
    uint64_t delivered_at, scans_delivered;
    struct cursor *prev, *next;
};

static void drop_scans(struct cursor *cursor)
{
    cursor->batches_sent = 0;
    cursor->rest = (struct batch_rest){0};
    while (cursor->scans.count > 0)
        scan_free(&cursor->scans.items[--cursor->scans.count]);
}

static void unsubscribe(struct cursor *cursor)
{
    cursor->replica = NULL;
    cursor->scans_delivered = 0;
    drop_scans(cursor);
    vector_free(&cursor->scans);
    recall_free(&cursor->recall);
    vector_free(&cursor->query.positions);
    free(cursor->query.topic);
    free(cursor->query.low);
    free(cursor->query.high);
    cursor->query = (struct query){0};
}

static bool is_well_formed(const struct msg_subscribe *subscribe)
{
    for (size_t i = 1; i < subscribe->positions.count; i++)
        if (subscribe->positions.items[i - 1] >= subscribe->positions.items[i])
            return false;
    return subscribe->from > 0 && subscribe->view <= VIEW_KEPT &&
           subscribe->positions.count <= READ_POSITIONS_MAX &&
           strlen(subscribe->topic) <= NAME_BYTES_MAX;
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)body;
    struct cursor *cursor = owner;
    const struct msg_subscribe *subscribe = &message->subscribe;
    unsubscribe(cursor);
    if (message->type != MSG_SUBSCRIBE || !is_well_formed(subscribe)) {
        connection_refuse_unexpected(connection);
        return;
    }
    struct replica *replica = server_replica(cursor->server, subscribe->shard);
    if (!subscribe->archived && !replica_serves(replica, connection))
        return;
    cursor->request = subscribe->request;
    cursor->version = subscribe->version;
    cursor->query = (struct query){.range = {subscribe->from, subscribe->end},
                                   .since = subscribe->since,
                                   .topic = copy_string(subscribe->topic),
                                   .view = subscribe->view,
                                   .grain = subscribe->grain,
                                   .stays = subscribe->stays};
    if (subscribe->is_family) {
        cursor->query.low = copy_string(subscribe->low);
        cursor->query.high = copy_string(subscribe->high);
    }
    vector_append(&cursor->query.positions, subscribe->positions.items, subscribe->positions.count);
    if (subscribe->archived)
        cursor->recall = recall_start(cursor->server->extents, &cursor->query);
    else
        cursor->replica = replica;
    /* The reader has been told of a change that is still on its way to us. */
    cursor->server->wants_sync |= cursor->version > cursor->server->version;
}

static void on_closed(void *owner, struct connection *connection)
{
    (void)connection;
    struct cursor *cursor = owner;
    unsubscribe(cursor);
    DL_DELETE(cursor->server->cursors, cursor);
    free(cursor);
}

void cursors_accept(struct storage_server *server, struct connection *connection)
{
    static const struct handler handler = {.message = on_message, .closed = on_closed};
    struct cursor *cursor = NEW(struct cursor);
    cursor->server = server;
    cursor->connection = connection;
    connection->silence_max = READER_SILENCE_MAX;
    DL_APPEND(server->cursors, cursor);
    connection_adopt(connection, &handler, cursor);
}

static void fail(struct cursor *cursor, const struct error *error, uint64_t position)
{
    connection_send(
        cursor->connection,
        MESSAGE(MSG_FAILURE, .failure = {cursor->request, error->code, position, error->message}));
    unsubscribe(cursor);
}

/* The lowest position that the query could be answered from. */
static uint64_t first_left(const struct trims *trims, const struct query *query)
{
    if (query->view == VIEW_SNAPSHOT)
        return streams_cover(&trims->streams, query->topic, query->range) ? 1 : query->range.end;
    return query->view == VIEW_KEPT ? trims_floor(trims) : trims_first(trims, query->topic);
}

/* Ends a subscription that has run out, or whose next records are not here. */
static bool goes_on(struct cursor *cursor)
{
    const struct storage_server *server = cursor->server;
    struct range range = cursor->query.range;
    if (range.first >= range.end) {
        unsubscribe(cursor);
        return false;
    }
    uint64_t first = first_left(&server->trims, &cursor->query);
    if (range.first < first)
        fail(cursor, &(struct error){.code = ERROR_TRIMMED}, first);
    else if (cursor->replica && range.first < server->archive.facts.end)
        fail(cursor, &(struct error){.code = ERROR_ARCHIVED}, server->archive.facts.end);
    return cursor->replica || cursor->recall;
}

/* A passage is a chapter at most, and would be loaded again if it were cut short. */
static struct delivery begin_delivery(const struct cursor *cursor, uint64_t end)
{
    const struct storage_server *server = cursor->server;
    return (struct delivery){&cursor->query, &server->trims, end,
                             cursor->recall ? SIZE_MAX
                                            : server->options.scan_bytes / SECTION_CHARGE};
}

static void send_delivery(struct cursor *cursor, struct delivery *delivery)
{
    const struct trims *trims = &cursor->server->trims;
    uint64_t heard_tail = cursor->replica ? MAX(cursor->replica->head.position, 1) - 1 : UINT64_MAX;
    cursor->query.range.first = delivery->end;
    connection_send_with(
        cursor->connection,
        MESSAGE(MSG_DELIVERY,
                .delivery = {cursor->request, delivery->end, heard_tail, trims->highest,
                             MAX(trims->highest_point, cursor->server->archive.facts.dropped_to),
                             SPAN_OF(&delivery->places)}),
        delivery->sections.items, delivery->sections.count);
    cursor->delivered_at = cursor->server->network->clock.now;
    delivery_free(delivery);
}

static void add_batches(struct cursor *cursor, const struct scan *scan, struct delivery *delivery)
{
    for (; cursor->batches_sent < scan->found.count; cursor->batches_sent++) {
        const struct found *found = &scan->found.items[cursor->batches_sent];
        if (cursor->rest.sections.size == 0)
            cursor->rest = (struct batch_rest){batch_sections(found->batch),
                                               {found->entry.run.position, found->entry.run.time}};
        delivery_add_batch(delivery, &cursor->rest);
        if (cursor->rest.sections.size > 0)
            return;
    }
}

/* One that fills the message stays for the next. */
static void deliver_scan(struct cursor *cursor)
{
    struct scan *scan = cursor->scans.items[0];
    struct delivery delivery = begin_delivery(cursor, scan->next);
    add_batches(cursor, scan, &delivery);
    send_delivery(cursor, &delivery);
    if (delivery.end < scan->next)
        return;
    vector_shift(&cursor->scans);
    cursor->scans_delivered++;
    cursor->batches_sent = 0;
    cursor->rest = (struct batch_rest){0};
    if (scan->error.code)
        fail(cursor, &scan->error, scan->next);
    scan_free(&scan);
    if (cursor->scans.count > 0 && cursor->scans.items[0]->from != cursor->query.range.first)
        drop_scans(cursor);
}

static size_t charge_for(const struct cursor *cursor)
{

    return cursor->connection->outbox.bytes + (cursor->recall ? recall_weight(cursor->recall) : 0) +
           cursor->scans.count * SCAN_CHARGE * cursor->server->options.scan_bytes;
}

/* What the cursors hold, and those of them that were given more or refused it, in one pass. */
struct budget {
    size_t used;
    bool has_refused;
    VECTOR(struct cursor *) served;
};

static struct scan_query query_from(const struct cursor *cursor, uint64_t position)
{
    return (struct scan_query){.from = position,
                               .end = MIN(cursor->query.range.end, cursor->replica->watermark),
                               .topic = cursor->query.topic,
                               .since = cursor->query.since,
                               .positions = SPAN_OF(&cursor->query.positions),
                               .shows_plan = cursor->scans_delivered >= READ_AHEAD_AFTER};
}

static bool has_room_to_send(const struct cursor *cursor)
{
    return cursor->connection->outbox.bytes < 2 * cursor->server->options.scan_bytes;
}

/* Only with memory that no other reader is likely to want. */
static void read_ahead(struct cursor *cursor, const struct budget *budget)
{
    size_t scan_bytes = cursor->server->options.scan_bytes;
    if (cursor->scans.count == SCANS_MAX || !vector_last(&cursor->scans)->is_planned ||
        !has_room_to_send(cursor) ||
        budget->used + charge_for(cursor) >= READERS_BUDGET * 2 / 3 * scan_bytes)
        return;
    struct scan_query query = query_from(cursor, vector_last(&cursor->scans)->next);
    vector_push(&cursor->scans, scan_start(cursor->replica, &query));
}

static bool has_budget(const struct cursor *cursor, struct budget *budget)
{
    bool has_room =
        budget->used + charge_for(cursor) < READERS_BUDGET * cursor->server->options.scan_bytes;
    budget->has_refused |= !has_room;
    return has_room;
}

static bool start_scan(struct cursor *cursor, struct budget *budget)
{
    struct scan_query query = query_from(cursor, cursor->query.range.first);
    if (query.from >= query.end || !has_room_to_send(cursor))
        return false;
    /* Followers that keep up share the cached batches, and need not wait for anyone. */
    if (cursor->connection->outbox.bytes > 0 || query.from < cursor->replica->recent_from) {
        if (!has_budget(cursor, budget))
            return false;
        vector_push(&budget->served, cursor);
    }
    vector_push(&cursor->scans, scan_start(cursor->replica, &query));
    return true;
}

static void advance_in_shard(struct cursor *cursor, struct budget *budget)
{
    while (goes_on(cursor) && (cursor->scans.count > 0 || start_scan(cursor, budget))) {
        if (!cursor->scans.items[0]->ready) {
            read_ahead(cursor, budget);
            return;
        }
        if (cursor->rest.sections.size > 0 && !has_room_to_send(cursor))
            return;
        deliver_scan(cursor);
    }
    if (cursor->replica && cursor->connection->outbox.bytes == 0 &&
        cursor->server->heard_order_at >= cursor->delivered_at + SIGN_OF_LIFE_PERIOD) {
        struct delivery nothing = begin_delivery(cursor, cursor->query.range.first);
        send_delivery(cursor, &nothing);
    }
}

static void deliver_passage(struct cursor *cursor, const struct passage *passage)
{
    if (passage->elsewhere != NO_NODE) {
        connection_send(cursor->connection,
                        MESSAGE(MSG_REDIRECT, .redirect = {passage->elsewhere}));
        unsubscribe(cursor);
    } else if (passage->load && passage->load->error.code) {
        fail(cursor, &passage->load->error, passage->range.first);
    } else {
        struct delivery delivery = begin_delivery(cursor, passage->range.end);
        delivery_add_passage(&delivery, passage);
        send_delivery(cursor, &delivery);
        recall_pass(cursor->recall);
    }
}

static void advance_in_extents(struct cursor *cursor, struct budget *budget)
{
    while (goes_on(cursor)) {
        size_t weight = recall_weight(cursor->recall);
        const struct passage *passage = recall_next(cursor->recall, has_budget(cursor, budget));
        if (recall_weight(cursor->recall) > weight)
            vector_push(&budget->served, cursor);
        if (!passage || !has_room_to_send(cursor))
            return;
        deliver_passage(cursor, passage);
    }
}

static void advance(struct cursor *cursor, struct budget *budget)
{
    struct storage_server *server = cursor->server;
    if (!server->has_catalogue || server->version < cursor->version ||
        cursor->connection->state != CONNECTION_OPEN)
        return;
    if (cursor->recall)
        advance_in_extents(cursor, budget);
    else if (cursor->replica && replica_serves(cursor->replica, cursor->connection))
        advance_in_shard(cursor, budget);
}

/* They lose nothing: each subscribes again from its own position. */
static void drop_stalled_readers(struct storage_server *server)
{
    struct cursor *cursor;
    DL_FOREACH (server->cursors, cursor) {
        struct connection *connection = cursor->connection;
        if (connection->outbox.bytes > 0 &&
            clock_due(&server->network->clock,
                      MAX(connection->drained_at, cursor->delivered_at) + STALLED_AFTER))
            connection_close(connection);
    }
}

void cursors_advance(struct storage_server *server)
{
    struct budget budget = {0};
    struct cursor *cursor;
    DL_FOREACH (server->cursors, cursor)
        budget.used += charge_for(cursor);
    DL_FOREACH (server->cursors, cursor) {
        budget.used -= charge_for(cursor);
        advance(cursor, &budget);
        budget.used += charge_for(cursor);
    }
    /* To the back, so that readers take turns. */
    vector_each (served, &budget.served) {
        DL_DELETE(server->cursors, *served);
        DL_APPEND(server->cursors, *served);
    }
    vector_free(&budget.served);
    if (budget.has_refused)
        drop_stalled_readers(server);
}
