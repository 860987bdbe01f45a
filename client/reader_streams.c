/* One subscription for each shard, moved between replicas until one of them serves it. */
#include "client/reader.h"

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
    if (delivery->watermark > stream->watermark)
        stream->hopeless_replicas = 0;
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
    if (connection->reason.code == ERROR_DAMAGED || connection->reason.code == ERROR_NOT_FOUND) {
        stream->hopeless_replicas |= 1U << stream->link.turn;
        stream->hopeless = connection->reason;
    }
}

static bool has_room(void *owner)
{
    return ((const struct shard_stream *)owner)->queued_bytes < QUEUED_BYTES_MAX;
}

void reader_init(struct reader *reader, struct network *network)
{
    static const struct handler handler = {on_message, on_closed, has_room};
    const struct layout *layout = network->layout;
    *reader = (struct reader){.network = network};
    for (uint32_t shard = 0; shard < layout->shards.count; shard++)
        vector_push(&reader->streams, (struct shard_stream){.reader = reader, .shard = shard});
    vector_each (stream, &reader->streams) {
        const uint32_t *servers = layout->shards.items[stream->shard].servers;
        link_init(&stream->link, network, SERVICE_READ, &handler, stream, servers, layout->copies);
        link_prefer(&stream->link, servers[random_below(&network->random, layout->copies)]);
    }
}

void reader_start(struct reader *reader, const struct reader_plan *plan)
{
    reader->plan = *plan;
    reader->next = plan->positions.count ? plan->positions.items[0] : MAX(plan->query.from, 1);
    reader->wanted = reader->gap_from = 0;
    reader->has_begun = false;
    vector_each (stream, &reader->streams) {
        link_hurry(&stream->link);
        stream->watermark = reader->next;
        stream->trimmed_before = stream->hopeless_replicas = 0;
    }
}

void reader_stop(struct reader *reader)
{
    slice_release(&reader->current.section.whole);
    reader->current = (struct queued_section){0};
    vector_each (stream, &reader->streams) {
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
    stream->is_subscribed = true;
    stream->healthy_at = reader->network->clock.now;
    stream->watermark = MAX(stream->watermark, reader->next);
    link_send(&stream->link,
              MESSAGE(MSG_SUBSCRIBE, .subscribe = {++stream->request, stream->shard, plan->version,
                                                   stream->watermark, plan->end, plan->query.since,
                                                   plan->query.topic, SPAN_OF(&plan->positions)}));
}

void reader_advance(struct reader *reader)
{
    struct clock *clock = &reader->network->clock;
    vector_each (stream, &reader->streams) {
        /* A refusal stands until the other shards' records have taken us past the trim. */
        if (MAX(stream->watermark, reader->next) >= reader->plan.end ||
            stream->trimmed_before > reader->next)
            continue;
        link_advance(&stream->link);
        if (!stream->link.connection)
            continue;
        if (!stream->is_subscribed)
            subscribe(stream);
        /* A program that reads slowly is no fault of the replica's. */
        const struct connection *connection = stream->link.connection;
        if (connection->stalled)
            stream->healthy_at = clock->now;
        else if (connection->inbox.large.owner)
            stream->healthy_at = MAX(stream->healthy_at, connection->heard_at);
        if (clock_due(clock, stream->healthy_at + PATIENCE))
            connection_lost(stream->link.connection,
                            "it is silent, or cannot catch up with the log");
    }
}

void reader_free(struct reader *reader)
{
    reader_stop(reader);
    vector_each (stream, &reader->streams)
        vector_free(&stream->queue);
    vector_free(&reader->streams);
}
