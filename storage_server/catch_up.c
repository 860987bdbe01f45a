/* A replica that is stuck behind the shard's order fetches batches, with their runs, from a peer.
 *
 * Some live peer can always help. The lowest record that no replica has applied is on f+1 of
 * them, and the ordering layer keeps its run until f+1 have applied and synced it. */
#include "storage_server/scan.h"

/* Data often arrives a moment after its run, and is not worth fetching twice. */
#define STUCK_AFTER (50 * MILLISECOND)
#define FETCH_TIMEOUT (250 * MILLISECOND)

void on_fetch(struct replica *replica, uint32_t column, const struct msg_fetch *fetch)
{
    struct storage_server *server = replica->server;
    if (!server->has_catalogue || replica->serving[column] ||
        fetch->position >= replica->mark.position ||
        !link_has_room(column_link(replica, column), 2 * server->options.window_bytes))
        return;
    replica->serving_to[column] = replica->mark;
    replica->serving[column] = scan_start(
        replica, &(struct scan_query){.from = fetch->position, .end = replica->mark.position});
}

static void send_fetched(struct replica *replica, uint32_t column)
{
    const struct scan *scan = replica->serving[column];
    const struct mark *end = &replica->serving_to[column];
    run_vector runs = {0};
    VECTOR(struct slice) batches = {0};
    vector_each (found, &scan->found) {
        vector_push(&runs, found->entry.run);
        vector_push(&batches, found->batch);
    }
    if (scan->next >= end->position)
        vector_push(&runs, (struct run){.offset = end->offset,
                                        .position = end->position,
                                        .shard = replica->shard});
    link_send_with(
        column_link(replica, column),
        MESSAGE(MSG_FETCHED, .fetched = {replica->shard, replica->server->version, SPAN_OF(&runs),
                                         scan->next < end->position && !scan->error.code}),
        batches.items, batches.count);
    vector_free(&runs);
    vector_free(&batches);
}

static void serve(struct replica *replica, uint32_t column)
{
    struct scan **scan = &replica->serving[column];
    while (*scan && (*scan)->ready) {
        struct scan_query rest = {.from = (*scan)->next,
                                  .end = replica->serving_to[column].position};
        /* A stretch that is wholly trimmed gives the peer nothing to move on with. */
        bool goes_on = (*scan)->found.count == 0 && !(*scan)->error.code && rest.from < rest.end;
        if (!goes_on)
            send_fetched(replica, column);
        scan_free(scan);
        if (goes_on)
            *scan = scan_start(replica, &rest);
    }
}

static void fetch(struct replica *replica)
{
    link_send(column_link(replica, replica->fetch_column),
              MESSAGE(MSG_FETCH, .fetch = {replica->shard, replica->mark.position}));
    replica->stuck_offset = replica->mark.offset;
    replica->fetch_at = replica->server->network->clock.now + FETCH_TIMEOUT;
}

/* Records may be passed over only once we know of the trim, and so can tell readers of it. */
static bool may_skip(struct replica *replica, const struct msg_fetched *fetched)
{
    struct storage_server *server = replica->server;
    server->wants_sync = true;
    return server->has_catalogue && server->version >= fetched->version &&
           replica->mark.position < server->trims.highest;
}

static bool split_batch(struct slice *rest, const struct run *run, struct slice *batch)
{
    if (rest->size < sizeof(struct batch_header) || batch_header(*rest).size > rest->size)
        return false;
    *batch = slice_part(*rest, 0, batch_header(*rest).size);
    *rest = slice_part(*rest, batch->size, rest->size - batch->size);
    return batch_is_intact(*batch) && batch_header(*batch).records == run->count;
}

bool on_fetched(struct replica *replica, const struct msg_fetched *fetched, struct slice batches)
{
    uint64_t before = replica->mark.offset;
    vector_each (run, &fetched->runs) {
        struct slice batch = {0};
        if (run->shard != replica->shard || (run->count > 0 && !split_batch(&batches, run, &batch)))
            return false;
        if (run->offset < replica->mark.offset)
            continue;
        if (run->offset > replica->mark.offset) {
            if (!may_skip(replica, fetched))
                return true;
            /* Their marks would pass batches that they have no receipt for. */
            sessions_end_all(replica);
        }
        if (run->count > 0)
            replica_add_batch(replica, replica_ensure_segment(replica, run->segment), run->index,
                              batch, NO_LOCATION, NULL);
        replica_apply(replica, *run, NO_LOCATION);
    }
    if (fetched->more && replica->mark.offset > before && replica->fetch_column != replica->column)
        fetch(replica);
    return true;
}

static void fetch_from_next_peer(struct replica *replica)
{
    uint32_t copies = replica->server->network->layout->copies;
    do
        replica->fetch_column = (replica->fetch_column + 1) % copies;
    while (replica->fetch_column == replica->column);
    fetch(replica);
}

void catch_up_advance(struct replica *replica)
{
    struct storage_server *server = replica->server;
    struct clock *clock = &server->network->clock;
    for (uint32_t column = 0; column < server->network->layout->copies; column++)
        serve(replica, column);

    if (replica->mark.offset >= replica->head.offset || server->network->layout->copies < 2) {
        replica->fetch_at = NEVER;
        return;
    }
    if (replica->fetch_at == NEVER || replica->stuck_offset != replica->mark.offset ||
        !server_has_room(server)) {
        replica->stuck_offset = replica->mark.offset;
        replica->fetch_at = clock->now + STUCK_AFTER;
    }
    if (clock_due(clock, replica->fetch_at))
        fetch_from_next_peer(replica);
    clock_wake_at(clock, replica->fetch_at);
}
