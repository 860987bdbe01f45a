/* One subscription for each shard and one for the extents, each moved between nodes until one of
 * them serves it. */
#include <inttypes.h>

#include "client/reader.h"
#include "client/routing.h"

#define QUEUED_BYTES_MAX (2 * MIB)
/* A replica that for this long neither moves on nor shows that it is at the tail is left. */
#define PATIENCE (2 * SECOND)

static bool queue_sections(struct shard_stream *stream, const struct msg_delivery *delivery,
                           struct slice body)
{
    struct slice kept = slice_keep(body), rest = kept;
    size_t first = stream->queue.count;
    vector_each (place, &delivery->sections) {
        struct section section;
        if (!section_split(&rest, &section) || !section_is_intact(&section))
            break;
        vector_push(&stream->queue, (struct placed_section){*place, section});
    }
    bool ok = stream->queue.count - first == delivery->sections.count;
    if (!ok)
        stream->queue.count = first;
    for (size_t i = first; i < stream->queue.count; i++)
        stream->queued_bytes += slice_keep(stream->queue.items[i].section.whole).size;
    slice_release(&kept);
    return ok;
}

static void on_delivery(struct shard_stream *stream, const struct msg_delivery *delivery,
                        struct slice body)
{
    struct reader *reader = stream->reader;
    if (!queue_sections(stream, delivery, body)) {
        connection_lost(stream->link.connection, "it sent damaged records");
        return;
    }
    if (delivery->watermark > stream->watermark) {
        stream->hopeless_replicas = 0;
        link_hurry(&stream->link);
    }
    if (delivery->watermark > MIN(stream->watermark, delivery->tail))
        stream->healthy_at = reader->network->clock.now;
    stream->watermark = MAX(stream->watermark, delivery->watermark);
    reader->trimmed = MAX(reader->trimmed, delivery->trimmed);
    reader->deleted = MAX(reader->deleted, delivery->deleted);
}

static void on_failure(struct shard_stream *stream, const struct msg_failure *failure)
{
    if (failure->code == ERROR_TRIMMED || failure->code == ERROR_ARCHIVED) {
        *(failure->code == ERROR_TRIMMED ? &stream->trimmed_before : &stream->archived_before) =
            failure->position;
        stream->is_subscribed = false;
        return;
    }
    connection_fail(stream->link.connection, failure->code, failure->text);
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    struct shard_stream *stream = owner;
    if (message->type == MSG_DELIVERY) {
        if (message->delivery.request == stream->request)
            on_delivery(stream, &message->delivery, body);
    } else if (message->type == MSG_FAILURE) {
        if (message->failure.request == stream->request || message->failure.request == 0)
            on_failure(stream, &message->failure);
    } else if (message->type == MSG_REDIRECT &&
               message->redirect.leader < connection->network->layout->nodes.count) {
        link_end(&stream->link);
        link_point_at(&stream->link, message->redirect.leader);
    } else {
        connection_lost(connection, "its answer makes no sense");
    }
}

/* A node that calls an extent damaged has tried every piece, so no other need be asked. */
static void on_closed(void *owner, struct connection *connection)
{
    struct shard_stream *stream = owner;
    const struct layout *layout = connection->network->layout;
    bool is_extents = stream == stream->reader->extents;
    int column = is_extents ? 0 : layout_column(layout, stream->link.shard, stream->link.target);
    stream->is_subscribed = false;
    stream->reader->stays |= is_extents && connection->reason.code;
    if (column >= 0 &&
        (connection->reason.code == ERROR_DAMAGED || connection->reason.code == ERROR_NOT_FOUND)) {
        stream->hopeless_replicas |= is_extents ? (1U << layout->copies) - 1 : 1U << column;
        stream->hopeless = connection->reason;
    }
}

static bool has_room(void *owner)
{
    return ((const struct shard_stream *)owner)->queued_bytes < QUEUED_BYTES_MAX;
}

static struct shard_stream *create_stream(struct reader *reader, enum link_kind kind,
                                          uint32_t shard)
{
    static const struct handler handler = {on_message, on_closed, has_room};
    struct shard_stream *stream = NEW(struct shard_stream);
    stream->reader = reader;
    link_init(&stream->link, reader->network, SERVICE_READ, &handler, stream, kind, shard);
    return stream;
}

void reader_init(struct reader *reader, struct network *network)
{
    *reader = (struct reader){.network = network};
    reader->extents = create_stream(reader, LINK_TO_STORAGE, NO_SHARD);
}

static uint64_t start_of(const struct shard_stream *stream)
{
    const struct shard_stream *extents = stream->reader->extents;
    return stream == extents ? 1 : MAX(stream->first, extents->end);
}

/* A reader in a node tries that node first. */
static void rewind_stream(struct shard_stream *stream)
{
    struct reader *reader = stream->reader;
    link_hurry(&stream->link);
    if (!stream->link.connection && reader->network->self != NO_NODE)
        stream->link.target = reader->network->self;
    stream->watermark = MAX(reader->next, start_of(stream));
    stream->trimmed_before = stream->archived_before = stream->hopeless_replicas = 0;
    vector_push(&reader->live, stream);
}

static void add_stream(struct reader *reader, uint32_t shard)
{
    struct shard_stream *stream = create_stream(reader, LINK_TO_SHARD, shard);
    stream->first = layout_shard(reader->network->layout, shard)->first;
    rewind_stream(stream);
    vector_push(&reader->streams, stream);
}

void reader_follow_layout(struct reader *reader)
{
    const struct layout *layout = reader->network->layout;
    if (reader->layout_version == layout->version)
        return;
    reader->layout_version = layout->version;
    uint32_t witness = route_append(layout, 0, NO_SHARD);
    for (uint32_t id = 0; id < layout->shards.count; id++) {
        if (id == reader->streams.count)
            add_stream(reader, id);
        const struct layout_shard *shard = layout_shard(layout, id);
        struct shard_stream *stream = reader->streams.items[id];
        stream->end = shard->state == SHARD_OPEN ? UINT64_MAX
                      : shard->end.offset > 0    ? shard->end.position
                                                 : 0;
        stream->is_released = shard->state == SHARD_RELEASED;
        stream->hopeless_replicas = 0;
        if (stream->is_released && stream->link.shard != witness) {
            link_end(&stream->link);
            stream->link.shard = witness;
        }
    }
}

static bool is_exhausted(const struct shard_stream *stream)
{
    return MAX(stream->watermark, stream->reader->next) >= stream->end;
}

uint64_t stream_frontier(const struct shard_stream *stream)
{
    if (stream->queue.count > 0)
        return stream->queue.items[0].place.position;
    return is_exhausted(stream) ? UINT64_MAX : stream->watermark;
}

static void rewind_all(struct reader *reader, uint64_t archived)
{
    reader->extents->end = MAX(reader->extents->end, archived);
    reader->live.count = 0;
    rewind_stream(reader->extents);
    vector_each (stream, &reader->streams)
        rewind_stream(*stream);
}

void reader_start(struct reader *reader, const struct reader_plan *plan)
{
    reader->plan = *plan;
    reader->starts++;
    reader->next = plan->positions.count ? plan->positions.items[0]
                                         : MAX(MAX(plan->query.from, plan->start), 1);
    reader->wanted = reader->gap_from = 0;
    reader->has_begun = reader->stays = false;
    reader_follow_layout(reader);
    rewind_all(reader, plan->archived);
}

static void stop_stream(struct shard_stream *stream)
{
    const struct reader_plan *plan = &stream->reader->plan;
    vector_each (queued, &stream->queue)
        slice_release(&queued->section.whole);
    stream->queue.count = stream->queued_bytes = 0;
    if (stream->is_subscribed && stream->watermark < plan->end && !plan->positions.count)
        link_close(&stream->link);
    stream->is_subscribed = false;
    stream->request++;
}

static void stop_all(struct reader *reader)
{
    stop_stream(reader->extents);
    vector_each (stream, &reader->streams)
        stop_stream(*stream);
}

void reader_stop(struct reader *reader)
{
    slice_release(&reader->current.section.whole);
    reader->current = (struct placed_section){0};
    stop_all(reader);
    reader->plan = (struct reader_plan){0};
}

void reader_hang_up(struct reader *reader)
{
    link_close(&reader->extents->link);
    vector_each (stream, &reader->streams)
        link_close(&(*stream)->link);
}

static void subscribe(struct shard_stream *stream)
{
    const struct reader *reader = stream->reader;
    const struct reader_plan *plan = &reader->plan;
    bool is_extents = stream == reader->extents;
    uint64_t version =
        stream->is_released ? MAX(plan->version, reader->layout_version) : plan->version;
    stream->is_subscribed = true;
    stream->healthy_at = reader->network->clock.now;
    stream->watermark = MAX(stream->watermark, reader->next);
    link_send(&stream->link,
              MESSAGE(MSG_SUBSCRIBE,
                      .subscribe = {++stream->request,
                                    stream->link.shard,
                                    version,
                                    stream->watermark,
                                    is_extents ? MIN(plan->end, stream->end) : plan->end,
                                    plan->query.since,
                                    plan->query.topic,
                                    {plan->hints.count ? plan->hints.items : plan->positions.items,
                                     plan->hints.count + plan->positions.count},
                                    plan->view,
                                    plan->grain,
                                    is_extents,
                                    reader->stays,
                                    plan->names.low != NULL,
                                    plan->names.low,
                                    plan->names.high}));
}

static void advance_stream(struct shard_stream *stream)
{
    const struct reader *reader = stream->reader;
    struct clock *clock = &reader->network->clock;
    if (is_exhausted(stream)) {
        link_close(&stream->link);
        return;
    }
    /* A refusal stands until the other shards' records have taken us past the trim. */
    if (reader->next < start_of(stream) ||
        MAX(stream->watermark, reader->next) >= reader->plan.end ||
        MAX(stream->trimmed_before, stream->archived_before) > reader->next)
        return;
    link_advance(&stream->link);
    if (!stream->link.connection)
        return;
    if (!stream->is_subscribed)
        subscribe(stream);
    link_watch(&stream->link, SUSPECT_AFTER);

    /* A program that reads slowly is no fault of the replica's. */
    const struct connection *connection = stream->link.connection;
    if (connection->stalled)
        stream->healthy_at = clock->now;
    else if (connection->inbox.large.owner)
        stream->healthy_at = MAX(stream->healthy_at, connection->heard_at);
    if (clock_due(clock, stream->healthy_at + PATIENCE))
        connection_lost(stream->link.connection, "it is silent, or cannot catch up with the log");
}

/* Once a shard's refusal is all that holds us up, what the others have sent is given up too. */
static void turn_to_extents(struct reader *reader)
{
    uint64_t archived = 0;
    vector_each (stream, &reader->live)
        if (stream_frontier(*stream) <= reader->next)
            archived = MAX(archived, (*stream)->archived_before);
    if (archived <= reader->next)
        return;
    stop_all(reader);
    rewind_all(reader, archived);
}

void reader_advance(struct reader *reader)
{
    reader_follow_layout(reader);
    turn_to_extents(reader);
    size_t kept = 0;
    vector_each (stream, &reader->live) {
        advance_stream(*stream);
        if (stream_frontier(*stream) < UINT64_MAX)
            reader->live.items[kept++] = *stream;
    }
    reader->live.count = kept;
}

void reader_explain_wait(const struct reader *reader, struct error *error)
{
    const struct shard_stream *slowest = reader->extents;
    vector_each (stream, &reader->streams)
        if (stream_frontier(*stream) < stream_frontier(slowest))
            slowest = *stream;
    const struct error *cause =
        slowest->hopeless_replicas ? &slowest->hopeless : &slowest->link.last_error;
    const char *reason = cause->code ? cause->message : "no answer";
    if (slowest == reader->extents)
        error_set(error, ERROR_UNAVAILABLE,
                  "the extent with position %" PRIu64
                  " cannot be read: too many of its nodes may be down (%s)",
                  stream_frontier(slowest), reason);
    else
        error_set(error, ERROR_UNAVAILABLE, "no server of shard %u can be read (%s)",
                  layout_shard(reader->network->layout, slowest->link.shard)->number, reason);
}

void reader_free(struct reader *reader)
{
    reader_stop(reader);
    vector_push(&reader->streams, reader->extents);
    vector_each (stream, &reader->streams) {
        link_end(&(*stream)->link);
        vector_free(&(*stream)->queue);
        free(*stream);
    }
    vector_free(&reader->streams);
    vector_free(&reader->live);
}
