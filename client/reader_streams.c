/* One subscription for each shard, moved between replicas until one of them serves it. */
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
        vector_push(&stream->queue, (struct queued_section){*place, section});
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
}

static void on_failure(struct shard_stream *stream, const struct msg_failure *failure)
{
    if (failure->code == ERROR_TRIMMED) {
        stream->trimmed_before = failure->position;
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
    } else {
        connection_lost(connection, "its answer makes no sense");
    }
}

static void on_closed(void *owner, struct connection *connection)
{
    struct shard_stream *stream = owner;
    stream->is_subscribed = false;
    int column =
        layout_column(connection->network->layout, stream->link.shard, stream->link.target);
    if (column >= 0 &&
        (connection->reason.code == ERROR_DAMAGED || connection->reason.code == ERROR_NOT_FOUND)) {
        stream->hopeless_replicas |= 1U << column;
        stream->hopeless = connection->reason;
    }
}

static bool has_room(void *owner)
{
    return ((const struct shard_stream *)owner)->queued_bytes < QUEUED_BYTES_MAX;
}

void reader_init(struct reader *reader, struct network *network)
{
    *reader = (struct reader){.network = network};
}

static void rewind_stream(struct shard_stream *stream)
{
    link_hurry(&stream->link);
    stream->watermark = MAX(stream->reader->next, stream->first);
    stream->trimmed_before = stream->hopeless_replicas = 0;
    vector_push(&stream->reader->live, stream);
}

static void add_stream(struct reader *reader, uint32_t shard)
{
    static const struct handler handler = {on_message, on_closed, has_room};
    struct shard_stream *stream = NEW(struct shard_stream);
    stream->reader = reader;
    stream->first = layout_shard(reader->network->layout, shard)->first;
    link_init(&stream->link, reader->network, SERVICE_READ, &handler, stream, LINK_TO_SHARD, shard);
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
        return stream->queue.items[0].place.first;
    return is_exhausted(stream) ? UINT64_MAX : stream->watermark;
}

void reader_start(struct reader *reader, const struct reader_plan *plan)
{
    reader->plan = *plan;
    reader->next = plan->positions.count ? plan->positions.items[0] : MAX(plan->query.from, 1);
    reader->wanted = reader->gap_from = 0;
    reader->has_begun = false;
    reader_follow_layout(reader);
    reader->live.count = 0;
    vector_each (stream, &reader->streams)
        rewind_stream(*stream);
}

void reader_stop(struct reader *reader)
{
    slice_release(&reader->current.section.whole);
    reader->current = (struct queued_section){0};
    vector_each (item, &reader->streams) {
        struct shard_stream *stream = *item;
        vector_each (queued, &stream->queue)
            slice_release(&queued->section.whole);
        stream->queue.count = stream->queued_bytes = 0;
        if (stream->is_subscribed && stream->watermark < reader->plan.end &&
            !reader->plan.positions.count)
            link_close(&stream->link);
        stream->is_subscribed = false;
        stream->request++;
    }
    reader->plan = (struct reader_plan){0};
}

static void subscribe(struct shard_stream *stream)
{
    const struct reader *reader = stream->reader;
    const struct reader_plan *plan = &reader->plan;
    uint64_t version =
        stream->is_released ? MAX(plan->version, reader->layout_version) : plan->version;
    stream->is_subscribed = true;
    stream->healthy_at = reader->network->clock.now;
    stream->watermark = MAX(stream->watermark, reader->next);
    link_send(&stream->link,
              MESSAGE(MSG_SUBSCRIBE, .subscribe = {++stream->request, stream->link.shard, version,
                                                   stream->watermark, plan->end, plan->query.since,
                                                   plan->query.topic, SPAN_OF(&plan->positions)}));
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
    if (reader->next < stream->first || MAX(stream->watermark, reader->next) >= reader->plan.end ||
        stream->trimmed_before > reader->next)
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

void reader_advance(struct reader *reader)
{
    reader_follow_layout(reader);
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
    const struct shard_stream *slowest = reader->streams.items[0];
    vector_each (stream, &reader->streams)
        if (stream_frontier(*stream) < stream_frontier(slowest))
            slowest = *stream;
    const struct error *cause =
        slowest->hopeless_replicas ? &slowest->hopeless : &slowest->link.last_error;
    error_set(error, ERROR_UNAVAILABLE, "no server of shard %u can be read (%s)",
              layout_shard(reader->network->layout, slowest->link.shard)->number,
              cause->code ? cause->message : "no answer");
}

void reader_free(struct reader *reader)
{
    reader_stop(reader);
    vector_each (stream, &reader->streams) {
        vector_free(&(*stream)->queue);
        free(*stream);
    }
    vector_free(&reader->streams);
    vector_free(&reader->live);
}
