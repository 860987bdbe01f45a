/* A replica that is stuck behind the shard's order fetches batches, with their runs, from a peer.
 * A joiner is such a replica that starts from nothing, and keeps to the repair rate.
 *
 * Some live peer can always help. The lowest record that no replica has applied is on f+1 of
 * them, and the ordering layer keeps its run until f+1 have applied and synced it. */
#include "storage_server/scan.h"

/* Data often arrives a moment after its run, and is not worth fetching twice. */
#define STUCK_AFTER (50 * MILLISECOND)
/* Once its segment is sealed, there may be nobody left to send it. */
#define STUCK_AFTER_SEAL (2 * MILLISECOND)
#define FETCH_TIMEOUT (250 * MILLISECOND)

/* A fetch is charged for a full answer when it is made, so that many shards cannot all start at
 * once. Its answer then puts that right. */
static void charge(struct replica *replica, uint64_t bytes)
{
    struct storage_server *server = replica->server;
    uint64_t cost =
        replica_is_joining(replica) ? time_to_move(bytes, server->options.repair_rate) : 0;
    uint64_t refunded = server->repair_at - MIN(server->repair_at, replica->catch_up.charged);
    server->repair_at = MAX(refunded, replica->catch_up.charged_at) + cost;
    replica->catch_up.charged = cost;
}

/* Records may be passed over only once we know that they are deleted or archived, and so can
 * tell readers. */
static bool may_skip(struct replica *replica, const struct msg_fetched *fetched)
{
    struct storage_server *server = replica->server;
    server->wants_sync = true;
    return server->has_catalogue && server->version >= fetched->version &&
           replica->mark.position < MAX(server->trims.highest, server->archive.facts.end);
}

static bool split_batch(struct slice *rest, struct slice *batch)
{
    if (rest->size < sizeof(struct batch_header) || batch_header(*rest).size > rest->size)
        return false;
    *batch = slice_part(*rest, 0, batch_header(*rest).size);
    *rest = slice_part(*rest, batch->size, rest->size - batch->size);
    return true;
}

static bool take_batch(struct replica *replica, const struct run *run, struct slice batch)
{
    struct segment *segment = replica_ensure_segment(replica, run->segment);
    if (!segment_has_batch(segment, run->index)) {
        if (!batch_is_intact(batch) || batch_header(batch).records != run->count)
            return false;
        replica_add_batch(replica, segment, run->index, batch, NO_LOCATION, NULL);
    }
    replica_apply(replica, *run, NO_LOCATION);
    return true;
}

/* Passes over what lies before the run, if that is trimmed. */
static bool reach(struct replica *replica, const struct run *run, const struct msg_fetched *fetched)
{
    if (run->offset <= replica->mark.offset)
        return true;
    if (!may_skip(replica, fetched))
        return false;
    /* Their marks would pass batches that they have no receipt for. */
    sessions_end_all(replica, NULL);
    replica_apply(
        replica,
        (struct run){.offset = run->offset, .position = run->position, .shard = run->shard},
        NO_LOCATION);
    return true;
}

static bool take_batches(struct replica *replica, const struct msg_fetched *fetched,
                         struct slice batches)
{
    vector_each (run, &fetched->runs) {
        struct slice batch = {0};
        bool has_batch =
            run->count > 0 && !(fetched->lacks_last && run == &vector_last(&fetched->runs));
        if (run->shard != replica->shard || (has_batch && !split_batch(&batches, &batch)))
            return false;
        if (!reach(replica, run, fetched))
            break;
        if (run->offset < replica->mark.offset || run->count == 0)
            continue;
        if (!has_batch)
            replica_add_run(replica, run);
        else if (!take_batch(replica, run, batch))
            return false;
    }
    return true;
}

bool on_fetched(struct replica *replica, const struct msg_fetched *fetched, struct slice batches)
{
    struct catch_up *state = &replica->catch_up;
    uint64_t before = replica->mark.offset;
    /* An answer to what we asked before a restart may begin beyond what we have now, and that gap
     * is no trim. */
    if (fetched->from > replica->mark.position || replica->server->space.room >= ROOM_NONE)
        return true;
    if (!take_batches(replica, fetched, batches))
        return false;
    charge(replica, batches.size);
    state->charged = 0;
    if (replica->mark.offset > before && (fetched->more || fetched->lacks_last)) {
        state->stuck_offset = replica->mark.offset;
        state->fetch_at = state->attempts = 0;
    }
    return true;
}

/* It keeps to a peer for as long as that one helps. */
static void fetch(struct replica *replica)
{
    struct storage_server *server = replica->server;
    struct catch_up *state = &replica->catch_up;
    uint32_t copies = server->network->layout->copies;
    state->column += state->attempts++ > 0;
    state->fetch_at = server->network->clock.now + FETCH_TIMEOUT;
    for (uint32_t tried = 0; tried < copies; tried++, state->column++) {
        struct link *link = live_column_link(replica, state->column % copies);
        if (link) {
            link_send(link, MESSAGE(MSG_FETCH, .fetch = {replica->shard, replica->mark.position}));
            if (!state->charged)
                state->charged_at = server->network->clock.now;
            charge(replica, server->options.scan_bytes);
            return;
        }
    }
}

static uint64_t patience_of(const struct replica *replica)
{
    const struct segment *awaited =
        replica->runs.count > 0 ? replica_find_segment(replica, replica->runs.items[0].segment)
                                : NULL;
    return replica->is_closed || (awaited && awaited->sealed) ? STUCK_AFTER_SEAL : STUCK_AFTER;
}

void catch_up_advance(struct replica *replica)
{
    struct storage_server *server = replica->server;
    struct catch_up *state = &replica->catch_up;
    struct clock *clock = &server->network->clock;
    if (replica->mark.offset >= replica->head.offset ||
        state->stuck_offset != replica->mark.offset || !server_has_room(server) ||
        server->space.room >= ROOM_NONE) {
        state->stuck_offset = replica->mark.offset;
        state->fetch_at = NEVER;
        state->attempts = 0;
    }
    if (replica->mark.offset >= replica->head.offset || server->space.room >= ROOM_NONE)
        return;
    if (state->attempts == 0)
        state->fetch_at = MIN(state->fetch_at, clock->now + patience_of(replica));
    if (clock_due(clock, state->fetch_at) &&
        (!replica_is_joining(replica) || clock_due(clock, server->repair_at))) {
        fetch(replica);
        clock_wake_at(clock, state->fetch_at);
    }
}

bool catch_up_has_failed(const struct replica *replica)
{
    return replica->catch_up.attempts >= replica->server->network->layout->copies &&
           replica->catch_up.stuck_offset == replica->mark.offset;
}
