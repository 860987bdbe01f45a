/* A writer streams its segments to the other servers of the shard, in order, as it accepts it.
 *
 * It never waits for them: that is the cut's job. It resends what is still unordered when a
 * connection is new or a peer asks. What a peer missed of the rest, the peer fetches. */
#include "base/sort.h"
#include "storage_server/server.h"

/* A segment has room for its writer's whole window, and as much again that awaits its runs. When
 * all together have twice that, each gets only the one batch that keeps it moving. */
static bool is_crowded(const struct storage_server *server, const struct segment *segment)
{
    size_t window = server->options.window_bytes;
    return segment->pending_bytes >= 2 * window ||
           (segment->pending.count > 0 && server->pending_bytes >= 4 * window);
}

struct link *peer_link(const struct storage_server *server, uint32_t node)
{
    size_t at = vector_search(&server->peers, link, (*link)->target < node);
    bool found = at < server->peers.count && server->peers.items[at]->target == node;
    return found ? server->peers.items[at] : NULL;
}

struct link *column_link(const struct replica *replica, uint32_t column)
{
    const struct storage_server *server = replica->server;
    return peer_link(server, layout_server(server->network->layout, replica->shard, column));
}

struct link *live_column_link(const struct replica *replica, uint32_t column)
{
    struct link *link = column_link(replica, column);
    bool is_live = link && link->connection &&
                   layout_node(link->network->layout, link->target)->health != HEALTH_DOWN;
    return is_live ? link : NULL;
}

static void copy_again(struct replica *replica, uint32_t column)
{
    vector_each (segment, &replica->segments)
        if ((*segment)->is_own)
            (*segment)->copied[column] = 0;
}

static bool on_copy(struct replica *replica, const struct msg_copy *copy, struct slice batch)
{
    const struct storage_server *server = replica->server;
    if ((copy->segment <= replica->version || replica->is_closed) &&
        !replica_find_segment(replica, copy->segment))
        return true;
    struct segment *segment = replica_ensure_segment(replica, copy->segment);
    if (segment_is_settled(replica, segment) || segment_has_batch(segment, copy->index))
        return true;
    /* One that fills a hole is always taken: all that waits behind the hole needs it. */
    bool fills_hole = segment_search(segment, copy->index) < segment->pending.count;
    if (server->space.room >= ROOM_LOW || (is_crowded(server, segment) && !fills_hole))
        segment->dropped_copy = true;
    else if (batch_is_intact(batch))
        replica_add_batch(replica, segment, copy->index, batch, NO_LOCATION, NULL);
    else
        return false;
    return true;
}

static uint32_t shard_named_in(const struct message *message)
{
    switch (message->type) {
    case MSG_COPY:
        return message->copy.shard;
    case MSG_RESEND:
        return message->resend.shard;
    case MSG_CLOSE_SESSION:
        return message->close_session.shard;
    case MSG_SESSION_CLOSED:
        return message->session_closed.shard;
    case MSG_FETCH:
        return message->fetch.shard;
    case MSG_FETCHED:
        return message->fetched.shard;
    default:
        return UINT32_MAX;
    }
}

static bool dispatch(struct replica *replica, uint32_t node, uint32_t column,
                     const struct message *message, struct slice body)
{
    switch (message->type) {
    case MSG_COPY:
        return on_copy(replica, &message->copy, body);
    case MSG_FETCHED:
        if (!message->fetched.mends)
            return on_fetched(replica, &message->fetched, body);
        on_mend_offer(replica, &message->fetched, body);
        return true;
    case MSG_RESEND:
        copy_again(replica, column);
        return true;
    case MSG_CLOSE_SESSION:
        on_close_session(replica, node, &message->close_session);
        return true;
    case MSG_SESSION_CLOSED:
        on_session_closed(replica->server, &message->session_closed);
        return true;
    case MSG_FETCH:
        on_fetch(replica, node, &message->fetch);
        return true;
    default:
        return false;
    }
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    struct storage_server *server = owner;
    struct replica *replica = server_replica(server, shard_named_in(message));
    int column = replica && replica->column >= 0
                     ? layout_column(server->network->layout, replica->shard, connection->peer)
                     : -1;
    /* Otherwise the sender has yet to hear that one of us has left the shard. */
    if (column >= 0 && !dispatch(replica, connection->peer, (uint32_t)column, message, body))
        connection_refuse_unexpected(connection);
}

static bool has_room(void *owner)
{
    return server_has_room(owner);
}

void replication_accept(struct storage_server *server, struct connection *connection)
{
    static const struct handler handler = {.message = on_message, .has_room = has_room};
    struct link *back = peer_link(server, connection->peer);
    if (connection->peer == NO_NODE) {
        connection_refuse_unexpected(connection);
        return;
    }
    connection_adopt(connection, &handler, server);
    if (back)
        link_hurry(back);
}

static void send_copies(struct replica *replica, struct segment *own, uint32_t column)
{
    struct link *link = column_link(replica, column);
    for (size_t at = segment_search(own, own->copied[column]);
         at < own->pending.count && link_has_room(link, replica->server->options.window_bytes);
         at++) {
        const struct pending *pending = &own->pending.items[at];
        link_send_with(link, MESSAGE(MSG_COPY, .copy = {replica->shard, own->id, pending->index}),
                       &pending->batch, 1);
        own->copied[column] = pending->index + pending->count;
    }
}

/* Applying runs makes room. With none to apply, only the copy that belongs in a hole can. */
static bool could_take_copies(const struct replica *replica, const struct segment *segment)
{
    if (replica->server->space.room >= ROOM_LOW)
        return false;
    return !is_crowded(replica->server, segment) ||
           (replica->mark.offset >= replica->head.offset &&
            segment->pending.items[0].index > segment->applied);
}

static void ask_for_dropped_copies(struct replica *replica)
{
    struct storage_server *server = replica->server;
    vector_each (item, &replica->segments) {
        struct segment *segment = *item;
        if (!segment->dropped_copy || !could_take_copies(replica, segment))
            continue;
        struct link *writer = peer_link(server, segment->writer);
        if (writer && writer->connection) {
            link_send(writer, MESSAGE(MSG_RESEND, .resend = {replica->shard}));
            segment->dropped_copy = false;
        }
    }
}

/* Whatever was in the old connection may be lost: our copies, and our requests for the peer's. */
static void start_over(struct storage_server *server, struct link *link)
{
    vector_each (item, &server->active) {
        struct replica *replica = *item;
        int column = layout_column(server->network->layout, replica->shard, link->target);
        if (column < 0 || replica->is_closed)
            continue;
        copy_again(replica, (uint32_t)column);
        link_send(link, MESSAGE(MSG_RESEND, .resend = {replica->shard}));
    }
}

void replication_advance(struct storage_server *server)
{
    vector_each (link, &server->peers) {
        if (link_advance(*link))
            start_over(server, *link);
        link_watch(*link, SECOND);
    }
    vector_each (item, &server->active) {
        struct replica *replica = *item;
        vector_each (segment, &replica->segments)
            for (uint32_t column = 0;
                 (*segment)->is_own && column < server->network->layout->copies; column++)
                if ((int)column != replica->column &&
                    (*segment)->copied[column] < (*segment)->own_end)
                    send_copies(replica, *segment, column);
        ask_for_dropped_copies(replica);
    }
}

static void list_peers(const struct storage_server *server, u64_vector *nodes)
{
    const struct network *network = server->network;
    vector_each (replica, &server->replicas) {
        for (uint32_t column = 0; (*replica)->column >= 0 && column <= network->layout->copies;
             column++) {
            uint32_t node = layout_server(network->layout, (*replica)->shard, column);
            if (node != NO_NODE && node != network->self)
                vector_push(nodes, node);
        }
    }
    nodes->count = sort_distinct(nodes->items, nodes->count);
}

void replication_reconfigure(struct storage_server *server)
{
    static const struct handler send_only = {0};
    u64_vector nodes = {0};
    vector_reserve(&nodes, COPIES_MAX);
    list_peers(server, &nodes);
    for (size_t at = 0; at < nodes.count || at < server->peers.count;) {
        uint64_t wanted = at < nodes.count ? nodes.items[at] : UINT64_MAX;
        struct link *link = at < server->peers.count ? server->peers.items[at] : NULL;
        if (link && link->target < wanted) {
            link_end(link);
            free(link);
            vector_remove(&server->peers, at);
            continue;
        }
        if (!link || link->target > wanted) {
            link = NEW(struct link);
            link_init(link, server->network, SERVICE_REPLICATION, &send_only, server, LINK_TO_NODE,
                      (uint32_t)wanted);
            vector_insert(&server->peers, at, link);
        }
        at++;
    }
    vector_free(&nodes);
}

void replication_free(struct storage_server *server)
{
    vector_each (link, &server->peers)
        free(*link);
    vector_free(&server->peers);
}
