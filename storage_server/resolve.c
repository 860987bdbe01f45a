/* Tells a producer which batches of a lost session are in the log.
 *
 * First the session's fate must be fixed, and applied here: its writer ends it and its last batch
 * is ordered, or its segment is sealed. Then the answer is read from the index. Any replica of the
 * shard can do this, and relays the first step to the writer. */
#include <utlist.h>

#include "storage_server/scan.h"

#define RELAY_PERIOD (200 * MILLISECOND)

struct resolution {
    struct replica *replica;
    struct connection *connection;
    struct msg_resolve question; /* Its mark moves on as the search does. */
    bool has_ended;              /* The writer has ended the session, */
    uint64_t session_end;        /* whose batches all lie before this index. */
    uint64_t relay_at;
    uint64_t sealed_by; /* An offset that a segment which we do not have lies before, or 0. */
    bool searching, complete;
    struct mark search_end;
    struct scan *scan;
    struct resolution *prev, *next;
};

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)owner, (void)message, (void)body;
    connection_refuse_unexpected(connection);
}

static void on_closed(void *owner, struct connection *connection)
{
    (void)connection;
    struct resolution *resolution = owner;
    DL_DELETE(resolution->replica->server->resolutions, resolution);
    scan_free(&resolution->scan);
    free(resolution);
}

void resolve_begin(struct storage_server *server, struct connection *connection,
                   const struct msg_resolve *resolve)
{
    static const struct handler handler = {.message = on_message, .closed = on_closed};
    struct replica *replica = server_replica(server, resolve->shard);
    if (!replica_serves(replica, connection))
        return;
    struct resolution *resolution = NEW(struct resolution);
    *resolution = (struct resolution){
        .replica = replica, .connection = connection, .question = *resolve, .complete = true};
    DL_APPEND(server->resolutions, resolution);
    connection_adopt(connection, &handler, resolution);
}

static bool end_own_session(struct replica *replica, const struct msg_close_session *request,
                            struct msg_session_closed *closed)
{
    const struct segment *segment = replica_find_segment(replica, request->segment);
    if (!segment || !segment->is_own)
        return false;
    sessions_end(replica, request->session);
    *closed = (struct msg_session_closed){replica->shard, request->segment, request->session,
                                          segment->own_end};
    return true;
}

void on_close_session(struct replica *replica, uint32_t from,
                      const struct msg_close_session *request)
{
    struct msg_session_closed closed;
    if (end_own_session(replica, request, &closed))
        link_send(peer_link(replica->server, from),
                  MESSAGE(MSG_SESSION_CLOSED, .session_closed = closed));
}

void on_session_closed(struct storage_server *server, const struct msg_session_closed *closed)
{
    struct resolution *resolution;
    DL_FOREACH (server->resolutions, resolution) {
        if (!resolution->has_ended && resolution->question.segment == closed->segment &&
            resolution->question.session == closed->session) {
            resolution->has_ended = true;
            resolution->session_end = closed->end;
        }
    }
}

static void ask_writer(struct resolution *resolution, const struct segment *segment)
{
    struct replica *replica = resolution->replica;
    struct storage_server *server = replica->server;
    struct msg_close_session request = {replica->shard, segment->id, resolution->question.session};
    struct msg_session_closed closed;
    struct link *writer = peer_link(server, segment->writer);
    if (end_own_session(replica, &request, &closed))
        on_session_closed(server, &closed);
    else if (writer && clock_every(&server->network->clock, &resolution->relay_at, RELAY_PERIOD))
        link_send(writer, MESSAGE(MSG_CLOSE_SESSION, .close_session = request));
}

static bool fate_is_applied(struct resolution *resolution)
{
    const struct replica *replica = resolution->replica;
    uint64_t id = resolution->question.segment;
    const struct segment *segment = replica_find_segment(replica, id);
    if (replica->is_closed)
        return replica->mark.offset >= replica->head.offset;
    if (id > replica->version)
        return false;
    if (!segment && !resolution->sealed_by)
        resolution->sealed_by = replica->head.offset;
    if (!segment)
        return replica->mark.offset >= resolution->sealed_by;
    if (segment->sealed)
        return segment_is_settled(replica, segment);
    if (!resolution->has_ended)
        ask_writer(resolution, segment);
    return resolution->has_ended && segment->applied >= resolution->session_end;
}

/* Offsets have no gaps, so a gap means that batches were trimmed, and ours may have been there.
 * Each step is reported, so that a long search is neither given up nor begun again. */
static void report_step(struct resolution *resolution)
{
    struct mark *mark = &resolution->question.mark;
    VECTOR(struct receipt) receipts = {0};
    vector_each (found, &resolution->scan->found) {
        const struct entry *entry = &found->entry;
        resolution->complete &= entry->run.offset == mark->offset;
        mark->offset = entry->run.offset + entry->run.count;
        if (entry->producer == resolution->question.producer)
            vector_push(&receipts, (struct receipt){entry->sequence, entry->run.position});
    }
    mark->position = resolution->scan->next;
    connection_send(
        resolution->connection,
        MESSAGE(MSG_RESOLVED, .resolved = {SPAN_OF(&receipts), *mark, resolution->complete, true}));
    vector_free(&receipts);
    scan_free(&resolution->scan);
}

static void search(struct resolution *resolution)
{
    const struct mark *mark = &resolution->question.mark, *end = &resolution->search_end;
    while (mark->position < end->position) {
        if (!resolution->scan)
            resolution->scan =
                scan_start(resolution->replica, &(struct scan_query){.from = mark->position,
                                                                     .end = end->position,
                                                                     .entries_only = true});
        if (!resolution->scan->ready)
            return;
        report_step(resolution);
    }
    bool complete = resolution->complete && mark->offset >= end->offset;
    connection_close_with(resolution->connection,
                          MESSAGE(MSG_RESOLVED, .resolved = {.mark = *mark, .complete = complete}));
}

void resolve_advance(struct storage_server *server)
{
    struct resolution *resolution;
    DL_FOREACH (server->resolutions, resolution) {
        if (!replica_serves(resolution->replica, resolution->connection))
            continue;
        if (!resolution->searching && fate_is_applied(resolution)) {
            resolution->searching = true;
            resolution->search_end = resolution->replica->mark;
        }
        if (resolution->searching)
            search(resolution);
    }
}
