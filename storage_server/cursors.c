/* Subscriptions. A cursor scans from its position to the replica's watermark whenever its
 * connection has room, so catching up and following are the same thing, paced by the reader. */
#include <utlist.h>

#include "storage_server/scan.h"

/* An idle reader is told this often that we still hear from the ordering layer. */
#define SIGN_OF_LIFE_PERIOD (400 * MILLISECOND)

/* A reader that takes nothing for this long gives up its memory to others that wait. */
#define STALLED_AFTER SECOND
/* A reader pings only when its program calls it, which may be seldom. */
#define READER_SILENCE_MAX (60 * SECOND)

/* With the largest batch, their places still fit in a frame. */
enum { SECTIONS_IN_A_DELIVERY_MAX = 262144 };

/* In units of the scan size: for all readers together, and the guess for a scan under way. */
/* Sockets swallow the first few scans, even for a reader that wants one record. */
enum { SCANS_MAX = 4, READ_AHEAD_AFTER = 6 };
enum { READERS_BUDGET = 48, SCAN_CHARGE = 8 };

struct cursor {
    struct storage_server *server;
    struct connection *connection;
    struct replica *replica; /* NULL while there is no subscription. */
    uint64_t request, version, position, end;
    int64_t since;
    char *topic;
    u64_vector positions;
    VECTOR(struct scan *) scans; /* The first is from its position, and the rest read ahead. */
    uint64_t delivered_at, scans_delivered;
    struct cursor *prev, *next;
};

static void drop_scans(struct cursor *cursor)
{
    while (cursor->scans.count > 0)
        scan_free(&cursor->scans.items[--cursor->scans.count]);
}

static void unsubscribe(struct cursor *cursor)
{
    cursor->replica = NULL;
    cursor->scans_delivered = 0;
    drop_scans(cursor);
    vector_free(&cursor->scans);
    vector_free(&cursor->positions);
    free(cursor->topic);
    cursor->topic = NULL;
}

static bool is_well_formed(const struct msg_subscribe *subscribe)
{
    for (size_t i = 1; i < subscribe->positions.count; i++)
        if (subscribe->positions.items[i - 1] >= subscribe->positions.items[i])
            return false;
    return subscribe->from > 0 && subscribe->positions.count <= READ_POSITIONS_MAX &&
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
    cursor->replica = server_replica(cursor->server, subscribe->shard);
    if (!replica_serves(cursor->replica, connection))
        return;
    cursor->request = subscribe->request;
    cursor->version = subscribe->version;
    cursor->position = subscribe->from;
    cursor->end = subscribe->end;
    cursor->since = subscribe->since;
    cursor->topic = copy_string(subscribe->topic);
    vector_append(&cursor->positions, subscribe->positions.items, subscribe->positions.count);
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

static bool fail_if_trimmed(struct cursor *cursor)
{
    uint64_t first = trims_first(&cursor->server->trims, cursor->topic);
    if (cursor->position >= first)
        return false;
    fail(cursor, &(struct error){.code = ERROR_TRIMMED}, first);
    return true;
}

struct delivery {
    uint64_t end;
    VECTOR(struct section_place) places;
    VECTOR(struct slice) sections;
};

static bool wants_position_in(const struct cursor *cursor, uint64_t first, uint64_t end)
{
    size_t at = vector_search(&cursor->positions, wanted, *wanted < first);
    return first < end && (cursor->positions.count == 0 ||
                           (at < cursor->positions.count && cursor->positions.items[at] < end));
}

/* A shared section keeps its whole batch in memory, so a small part of one is copied instead. */
static void unshare_if_sparse(struct delivery *delivery, size_t first, size_t batch_size)
{
    size_t size = 0;
    for (size_t i = first; i < delivery->sections.count; i++)
        size += delivery->sections.items[i].size;
    for (size_t i = first; size < batch_size / 2 && i < delivery->sections.count; i++)
        delivery->sections.items[i].owner = NULL;
}

static void add_sections(const struct cursor *cursor, const struct found *found,
                         struct delivery *delivery)
{
    struct section section;
    size_t sections_before = delivery->sections.count;
    uint64_t position = found->entry.run.position;
    for (struct slice rest = batch_sections(found->batch);
         position < delivery->end && section_split(&rest, &section); position += section.records) {
        if (*cursor->topic && strcmp(cursor->topic, section.topic) != 0)
            continue;
        uint64_t first = MAX(position, cursor->position);
        if (first < cursor->server->trims.highest)
            first = MAX(first, trims_first(&cursor->server->trims, section.topic));
        if (!wants_position_in(cursor, first, MIN(position + section.records, cursor->end)))
            continue;
        vector_push(&delivery->places,
                    (struct section_place){position, first, found->entry.run.time});
        vector_push(&delivery->sections, section.whole);
        if (delivery->places.count == SECTIONS_IN_A_DELIVERY_MAX)
            delivery->end = MIN(delivery->end, position + section.records);
    }
    unshare_if_sparse(delivery, sections_before, found->batch.size);
}

static void send_delivery(struct cursor *cursor, const struct delivery *delivery)
{
    uint64_t heard_tail = MAX(cursor->replica->head.position, 1) - 1;
    connection_send_with(
        cursor->connection,
        MESSAGE(MSG_DELIVERY,
                .delivery = {cursor->request, cursor->position, heard_tail,
                             cursor->server->trims.highest, SPAN_OF(&delivery->places)}),
        delivery->sections.items, delivery->sections.count);
    cursor->delivered_at = cursor->server->network->clock.now;
}

static void deliver_scan(struct cursor *cursor)
{
    struct scan *scan = cursor->scans.items[0];
    vector_shift(&cursor->scans);
    cursor->scans_delivered++;
    struct delivery delivery = {.end = scan->next};
    vector_each (found, &scan->found)
        add_sections(cursor, found, &delivery);
    cursor->position = delivery.end;
    send_delivery(cursor, &delivery);
    vector_free(&delivery.places);
    vector_free(&delivery.sections);
    if (scan->error.code && delivery.end == scan->next)
        fail(cursor, &scan->error, scan->next);
    scan_free(&scan);
    if (cursor->scans.count > 0 && cursor->scans.items[0]->from != cursor->position)
        drop_scans(cursor);
}

static size_t charge_for(const struct cursor *cursor)
{

    return cursor->connection->outbox.bytes +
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
                               .end = MIN(cursor->end, cursor->replica->watermark),
                               .topic = cursor->topic,
                               .since = cursor->since,
                               .positions = SPAN_OF(&cursor->positions),
                               .shows_plan = cursor->scans_delivered >= READ_AHEAD_AFTER};
}

/* Only with memory that no other reader is likely to want. */
static void read_ahead(struct cursor *cursor, const struct budget *budget)
{
    size_t scan_bytes = cursor->server->options.scan_bytes;
    if (cursor->scans.count == SCANS_MAX || !vector_last(&cursor->scans)->is_planned ||
        cursor->connection->outbox.bytes >= 2 * scan_bytes ||
        budget->used + charge_for(cursor) >= READERS_BUDGET * 2 / 3 * scan_bytes)
        return;
    struct scan_query query = query_from(cursor, vector_last(&cursor->scans)->next);
    vector_push(&cursor->scans, scan_start(cursor->replica, &query));
}

static bool start_scan(struct cursor *cursor, struct budget *budget)
{
    size_t scan_bytes = cursor->server->options.scan_bytes,
           queued = cursor->connection->outbox.bytes;
    struct scan_query query = query_from(cursor, cursor->position);
    if (query.from >= query.end || queued >= 2 * scan_bytes)
        return false;
    /* Followers that keep up share the cached batches, and need not wait for anyone. */
    if (queued > 0 || query.from < cursor->replica->recent_from) {
        if (budget->used + charge_for(cursor) >= READERS_BUDGET * scan_bytes) {
            budget->has_refused = true;
            return false;
        }
        vector_push(&budget->served, cursor);
    }
    vector_push(&cursor->scans, scan_start(cursor->replica, &query));
    return true;
}

static void advance(struct cursor *cursor, struct budget *budget)
{
    struct storage_server *server = cursor->server;
    if (!server->has_catalogue || server->version < cursor->version ||
        cursor->connection->state != CONNECTION_OPEN || !cursor->replica ||
        !replica_serves(cursor->replica, cursor->connection))
        return;
    while (cursor->replica && cursor->position < cursor->end && !fail_if_trimmed(cursor)) {
        if (cursor->scans.count == 0 && !start_scan(cursor, budget))
            break;
        if (!cursor->scans.items[0]->ready) {
            read_ahead(cursor, budget);
            return;
        }
        deliver_scan(cursor);
    }
    if (cursor->replica && cursor->position >= cursor->end)
        unsubscribe(cursor);
    else if (cursor->replica && cursor->connection->outbox.bytes == 0 &&
             server->heard_order_at >= cursor->delivered_at + SIGN_OF_LIFE_PERIOD)
        send_delivery(cursor, &(struct delivery){0});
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
