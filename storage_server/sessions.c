/* A session is one producer's right to append to our open segment, over one connection.
 *
 * It stores a prefix of what was sent: the first refusal ends it. Once it has ended, nothing more
 * of it can enter the segment, which is what lets a producer ask what became of the rest. */
#include <utlist.h>

#include "storage_server/server.h"

/* A fresh mark keeps the search for a lost session's batches short, and clear of trims. */
#define MARK_PERIOD SECOND

struct session {
    struct storage_server *server;
    struct connection
        *connection;         /* NULL once closed. The session stays for its pending batches. */
    struct replica *replica; /* NULL until it is asked for. */
    uint64_t id;             /* 0 until it is granted. */
    uint64_t catch_up_to;
    size_t pending;
    struct session *prev, *next;
};

static void free_if_done(struct session *session)
{
    if (!session->connection && session->pending == 0)
        free(session);
}

static void append(struct session *session, struct slice batch)
{
    struct replica *replica = session->replica;
    struct error error;
    if (!batch_is_intact(batch)) {
        connection_refuse(session->connection, ERROR_INVALID, "the batch is damaged or malformed");
    } else if (!batch_is_acceptable(batch, &error)) {
        connection_refuse(session->connection, error.code, "%s", error.message);
    } else {
        session->pending++;
        replica_add_batch(replica, replica->own, replica->own_end, batch, NO_LOCATION, session);
        replica->own_end += batch_header(batch).records;
    }
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    struct session *session = owner;
    struct storage_server *server = session->server;
    if (message->type == MSG_APPEND && session->id) {
        append(session, body);
    } else if (message->type == MSG_OPEN_SESSION && !session->replica) {
        session->replica = server_replica(server, message->open_session.shard);
        server->has_ungranted_session = true;
        if (!session->replica)
            connection_refuse_unexpected(connection);
    } else if (message->type == MSG_RESOLVE && !session->replica) {
        DL_DELETE(server->sessions, session);
        free(session);
        resolve_begin(server, connection, &message->resolve);
    } else {
        connection_refuse_unexpected(connection);
    }
}

static void on_closed(void *owner, struct connection *connection)
{
    (void)connection;
    struct session *session = owner;
    DL_DELETE(session->server->sessions, session);
    session->connection = NULL;
    free_if_done(session);
}

static bool has_room(void *owner)
{
    const struct session *session = owner;
    const struct storage_server *server = session->server;
    if (!session->id)
        return true;
    size_t unordered = session->replica->own->pending_bytes + server->network->receiving_bytes;
    return server_has_room(server) && unordered < server->options.window_bytes;
}

void sessions_accept(struct storage_server *server, struct connection *connection)
{
    static const struct handler handler = {on_message, on_closed, has_room};
    struct session *session = NEW(struct session);
    session->server = server;
    session->connection = connection;
    DL_APPEND(server->sessions, session);
    connection_adopt(connection, &handler, session);
}

static void send_stored(struct session *session, uint64_t sequence, uint64_t position)
{
    if (session->connection)
        connection_send(
            session->connection,
            MESSAGE(MSG_STORED, .stored = {sequence, position, session->replica->mark}));
}

static void grant_sessions(struct storage_server *server)
{
    server->has_ungranted_session = false;
    struct session *session;
    DL_FOREACH (server->sessions, session) {
        const struct replica *replica = session->replica;
        if (session->id || !replica)
            continue;
        /* A server that is catching up could not acknowledge, and its mark may be trimmed. */
        if (replica->own && !session->catch_up_to)
            session->catch_up_to = replica->head.offset;
        if (!replica->own || replica->mark.offset < session->catch_up_to) {
            server->has_ungranted_session = true;
            continue;
        }
        session->id = ++server->last_session;
        connection_send(
            session->connection,
            MESSAGE(MSG_GRANTED, .granted = {replica->own->id, session->id, replica->mark}));
    }
}

void sessions_advance(struct storage_server *server)
{
    if (server->has_ungranted_session)
        grant_sessions(server);
    if (!server->sessions ||
        !clock_every(&server->network->clock, &server->next_session_marks, MARK_PERIOD))
        return;
    struct session *session;
    DL_FOREACH (server->sessions, session)
        if (session->id)
            send_stored(session, 0, 0);
}

void sessions_end_all(struct replica *replica)
{
    struct session *session;
    DL_FOREACH (replica->server->sessions, session)
        if (session->replica == replica && session->id)
            connection_close(session->connection);
}

void sessions_end(struct replica *replica, uint64_t id)
{
    struct session *session;
    DL_FOREACH (replica->server->sessions, session)
        if (session->replica == replica && session->id == id)
            connection_close(session->connection);
}

void session_on_ordered(struct session *session, uint64_t sequence, uint64_t position)
{
    send_stored(session, sequence, position);
    session->pending--;
    free_if_done(session);
}

void session_on_dropped(struct session *session)
{
    if (session->connection)
        connection_close(session->connection);
    session->pending--;
    free_if_done(session);
}
