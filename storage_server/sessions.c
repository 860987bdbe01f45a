/* A session is one producer's right to append to one of our segments, over one connection.
 *
 * It stores a prefix of what was sent: the first refusal ends it. Once it has ended, nothing more
 * of it can enter the segment, which is what lets a producer ask what became of the rest. */
#include <utlist.h>

#include "storage_server/server.h"
#include "wire/names.h"

/* A fresh mark keeps the search for a lost session's batches short, and clear of trims. */
#define MARK_PERIOD SECOND

struct session {
    struct storage_server *server;
    struct connection *connection; /* NULL once closed. It stays for its pending batches. */
    struct replica *replica;       /* NULL until it is asked for. */
    struct segment *segment;       /* NULL until it has one. */
    uint64_t id;                   /* 0 until it is granted. */
    uint64_t catch_up_to;
    size_t pending;

    /* For a private segment, which is opened for it alone. */
    char *claim;
    uint64_t epoch, nonce;
    bool has_asked;
    VECTOR(char *) allowed;
    struct session *prev, *next;
};

static void free_if_done(struct session *session)
{
    if (session->connection || session->pending > 0)
        return;
    vector_each (topic, &session->allowed)
        free(*topic);
    vector_free(&session->allowed);
    free(session->claim);
    free(session);
}

static void on_closed(void *owner, struct connection *connection)
{
    (void)connection;
    struct session *session = owner;
    DL_DELETE(session->server->sessions, session);
    session->connection = NULL;
    if (session->claim && session->segment)
        session->segment->is_deserted = true;
    free_if_done(session);
}

static bool is_allowed(const struct session *session, struct slice batch, struct error *error)
{
    string_span allowed = {(const char *const *)session->allowed.items, session->allowed.count};
    struct section section;
    for (struct slice rest = batch_sections(batch);
         session->claim && section_split(&rest, &section);)
        if (!claim_allows(session->claim, allowed, section.topic, error))
            return false;
    return true;
}

static void append(struct session *session, struct slice batch)
{
    struct segment *segment = session->segment;
    struct error error;
    if (!batch_is_intact(batch)) {
        connection_refuse(session->connection, ERROR_INVALID, "the batch is damaged or malformed");
    } else if (!batch_is_acceptable(batch, session->claim && topic_is_system(session->claim),
                                    &error) ||
               !is_allowed(session, batch, &error)) {
        connection_close_with(session->connection,
                              MESSAGE(MSG_FAILURE, .failure = {batch_header(batch).sequence,
                                                               error.code, 0, error.message}));
    } else {
        session->pending++;
        hot_log_charge(session->server, batch.size);
        replica_add_batch(session->replica, segment, segment->own_end, batch, NO_LOCATION, session);
        segment->own_end += batch_header(batch).records;
    }
}

static void ask_for(struct session *session, const struct msg_open_session *request)
{
    struct storage_server *server = session->server;
    struct replica *replica = server_replica(server, request->shard);
    bool is_forbidden = topic_is_system(request->claim) && session->connection->peer == NO_NODE;
    if (strlen(request->claim) > NAME_BYTES_MAX || is_forbidden)
        connection_refuse_unexpected(session->connection);
    else if (replica_serves(replica, session->connection))
        session->replica = replica;
    session->claim = session->replica && *request->claim ? copy_string(request->claim) : NULL;
    session->epoch = request->epoch;
    session->nonce = random_next(&server->network->random) | 1;
    server->has_ungranted_session = true;
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    struct session *session = owner;
    struct storage_server *server = session->server;
    if (message->type == MSG_APPEND && session->id) {
        append(session, body);
    } else if (message->type == MSG_OPEN_SESSION && !session->replica) {
        ask_for(session, &message->open_session);
    } else if (message->type == MSG_RESOLVE && !session->replica) {
        on_closed(session, connection);
        connection_adopt(connection, NULL, NULL);
        resolve_begin(server, connection, &message->resolve);
    } else {
        connection_refuse_unexpected(connection);
    }
}

static bool has_room(void *owner)
{
    const struct session *session = owner;
    struct storage_server *server = session->server;
    if (!session->id)
        return true;
    size_t unordered = session->replica->own_bytes + server->network->receiving_bytes;
    return server_has_room(server) && server->space.room < ROOM_LOW &&
           unordered < server->options.window_bytes && hot_log_admits(server);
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

/* Only a full shard is the producer's business. For anything else it tries another server. */
static void refuse(const struct session *session)
{
    const struct layout *layout = session->server->network->layout;
    uint32_t shard = session->replica->shard, number = layout_shard(layout, shard)->number;
    uint32_t up = layout_count_health(layout, shard, HEALTH_UP);
    uint32_t full = layout_count_health(layout, shard, HEALTH_FULL);
    if (session->server->has_catalogue && !session->replica->is_closed && up <= layout->failures &&
        up + full > layout->failures)
        connection_refuse(
            session->connection, ERROR_FULL,
            "the disk is full on %u of the %u servers of shard %u: trim the log, free "
            "some space, or add a node",
            full, layout->copies, number);
    else
        connection_refuse(session->connection, ERROR_UNAVAILABLE,
                          "it cannot reach %u working servers of shard %u", layout->failures + 1,
                          number);
}

/* False if it must wait. */
static bool grant(struct session *session)
{
    struct storage_server *server = session->server;
    struct replica *replica = session->replica;
    if (!replica->can_write) {
        refuse(session);
        return true;
    }
    if (session->claim && !session->has_asked)
        link_send(&server->to_catalogue,
                  MESSAGE(MSG_OPEN, .open = {replica->shard, server->network->self, session->nonce,
                                             session->claim, session->epoch}));
    session->has_asked = true;
    struct segment *segment = session->claim ? session->segment : replica->shared;
    /* A server that is catching up could not acknowledge, and its mark may be trimmed. */
    if (segment && !session->catch_up_to)
        session->catch_up_to = replica->head.offset;
    if (!segment || replica->mark.offset < session->catch_up_to)
        return false;
    session->segment = segment;
    session->id = ++server->last_session;
    connection_send(session->connection,
                    MESSAGE(MSG_GRANTED, .granted = {segment->id, session->id, replica->mark}));
    return true;
}

void sessions_advance(struct storage_server *server)
{
    struct session *session;
    if (server->has_ungranted_session) {
        server->has_ungranted_session = false;
        DL_FOREACH (server->sessions, session)
            if (!session->id && session->replica && session->connection->state == CONNECTION_OPEN)
                server->has_ungranted_session |= !grant(session);
    }
    if (!server->sessions ||
        !clock_every(&server->network->clock, &server->next_session_marks, MARK_PERIOD))
        return;
    DL_FOREACH (server->sessions, session)
        if (session->id)
            send_stored(session, 0, 0);
}

static struct session *find_waiting(const struct storage_server *server, uint64_t nonce)
{
    struct session *session;
    DL_FOREACH (server->sessions, session)
        if (session->claim && !session->segment && session->nonce == nonce &&
            session->connection->state == CONNECTION_OPEN)
            return session;
    return NULL;
}

bool sessions_offer_segment(struct replica *replica, struct segment *segment, uint64_t nonce,
                            string_span allowed)
{
    struct session *session = find_waiting(replica->server, nonce);
    if (!session)
        return false;
    session->segment = segment;
    vector_each (topic, &allowed)
        vector_push(&session->allowed, copy_string(*topic));
    return true;
}

void sessions_on_refusal(struct storage_server *server, const struct msg_failure *failure)
{
    const struct session *session = find_waiting(server, failure->request);
    if (session)
        connection_refuse(session->connection, failure->code, "%s", failure->text);
}

void sessions_ask_again(struct storage_server *server)
{
    struct session *session;
    DL_FOREACH (server->sessions, session)
        session->has_asked = session->segment != NULL;
}

void sessions_end_all(struct replica *replica, const struct segment *segment)
{
    struct session *session;
    DL_FOREACH (replica->server->sessions, session) {
        if (session->replica != replica ||
            (segment ? session->segment != segment : session->id == 0))
            continue;
        connection_close(session->connection);
        if (segment)
            session->segment = NULL;
    }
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
