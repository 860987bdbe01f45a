/* A writer streams its segment to the other servers of the shard, in order, as it accepts it.
 *
 * It never waits for them: that is the cut's job. It resends what is still unordered when a
 * connection is new or a peer asks. What a peer missed of the rest, the peer fetches. */
#include "storage_server/server.h"

/* Room for a writer's whole window, and as much again that awaits its runs. */
static size_t pending_max(const struct storage_server *server)
{
    return 2 * server->options.window_bytes;
}

struct link *peer_link(const struct storage_server *server, uint32_t node)
{
    size_t at = vector_search(&server->peers, link, link_target(*link) < node);
    bool found = at < server->peers.count && link_target(server->peers.items[at]) == node;
    return found ? server->peers.items[at] : NULL;
}

static uint32_t node_in(const struct replica *replica, uint32_t column)
{
    return replica->server->network->layout->shards.items[replica->shard].servers[column];
}

struct link *column_link(const struct replica *replica, uint32_t column)
{
    return peer_link(replica->server, node_in(replica, column));
}

static bool on_copy(struct replica *replica, const struct msg_copy *copy, struct slice batch)
{
    const struct storage_server *server = replica->server;
    if (!batch_is_intact(batch))
        return false;
    if (copy->segment <= server->version && !replica_find_segment(replica, copy->segment))
        return true;
    struct segment *segment = replica_ensure_segment(replica, copy->segment);
    if (segment_is_settled(replica, segment))
        return true;
    /* One that fills a hole is always taken: all that waits behind the hole needs it. */
    bool fills_hole = segment_search(segment, copy->index) < segment->pending.count;
    if (segment->pending_bytes >= pending_max(server) && !fills_hole)
        segment->dropped_copy = true;
    else
        replica_add_batch(replica, segment, copy->index, batch, NO_LOCATION, NULL);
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

static bool dispatch(struct replica *replica, uint32_t column, const struct message *message,
                     struct slice body)
{
    switch (message->type) {
    case MSG_COPY:
        return on_copy(replica, &message->copy, body);
    case MSG_FETCHED:
        return on_fetched(replica, &message->fetched, body);
    case MSG_RESEND:
        replica->copied[column] = 0;
        return true;
    case MSG_CLOSE_SESSION:
        on_close_session(replica, node_in(replica, column), &message->close_session);
        return true;
    case MSG_SESSION_CLOSED:
        on_session_closed(replica->server, &message->session_closed);
        return true;
    case MSG_FETCH:
        on_fetch(replica, column, &message->fetch);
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
    int column =
        replica ? layout_column(server->network->layout, replica->shard, connection->peer) : -1;
    if (column < 0 || !dispatch(replica, (uint32_t)column, message, body))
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
    if (!back) {
        connection_refuse_unexpected(connection);
        return;
    }
    connection_adopt(connection, &handler, server);
    link_hurry(back);
}

static void send_copies(struct replica *replica, uint32_t column)
{
    const struct segment *own = replica->own;
    struct link *link = column_link(replica, column);
    for (size_t at = segment_search(own, replica->copied[column]);
         at < own->pending.count && link_has_room(link, replica->server->options.window_bytes);
         at++) {
        const struct pending *pending = &own->pending.items[at];
        link_send_with(link, MESSAGE(MSG_COPY, .copy = {replica->shard, own->id, pending->index}),
                       &pending->batch, 1);
        replica->copied[column] = pending->index + pending->count;
    }
}

/* Applying runs makes room. With none to apply, only the copy that belongs in a hole can. */
static bool could_take_copies(const struct replica *replica, const struct segment *segment)
{
    return segment->pending_bytes < pending_max(replica->server) ||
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
    vector_each (item, &server->replicas) {
        struct replica *replica = *item;
        int column = layout_column(server->network->layout, replica->shard, link_target(link));
        if (column < 0)
            continue;
        replica->copied[column] = 0;
        link_send(link, MESSAGE(MSG_RESEND, .resend = {replica->shard}));
    }
}

void replication_advance(struct storage_server *server)
{
    vector_each (link, &server->peers)
        if (link_advance(*link))
            start_over(server, *link);
    vector_each (item, &server->replicas) {
        struct replica *replica = *item;
        for (uint32_t column = 0; replica->own && column < server->network->layout->copies;
             column++)
            if (column != replica->column && replica->copied[column] < replica->own_end)
                send_copies(replica, column);
        ask_for_dropped_copies(replica);
    }
}

void replication_init(struct storage_server *server)
{
    static const struct handler send_only = {0};
    vector_each (replica, &server->replicas) {
        for (uint32_t column = 0; column < server->network->layout->copies; column++) {
            uint32_t node = node_in(*replica, column);
            if (node == server->network->self || peer_link(server, node))
                continue;
            struct link *link = NEW(struct link);
            link_init(link, server->network, SERVICE_REPLICATION, &send_only, server, &node, 1);
            size_t at = vector_search(&server->peers, other, link_target(*other) < node);
            vector_insert(&server->peers, at, link);
        }
    }
}

void replication_free(struct storage_server *server)
{
    vector_each (link, &server->peers)
        free(*link);
    vector_free(&server->peers);
}
