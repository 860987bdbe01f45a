/* Brings a partition level with the log: from what the store has, or else from a checkpoint, or
 * else from the beginning. It reads up to each tail that the server hears of, and not a cut at a
 * time, so following costs other topics' appends nothing. */
#include <inttypes.h>

#include "consumers/partition/server.h"

#define RETRY_AFTER SECOND

static void start_afresh(struct partition *partition)
{
    struct feed *feed = &partition->feed;
    const struct checkpoint_facts *checkpoint =
        map_checkpoint(&partition->server->network->layout->map, partition->facts.checkpoint);
    feed->checkpoint = checkpoint ? *checkpoint : (struct checkpoint_facts){0};
    feed->records = 0;
    feed->position = checkpoint ? checkpoint->range.first : 1;
    steward_clear(partition->server, &partition->keys, COVERS_SCRAPS);
    if (checkpoint)
        partition->server->host->note(
            partition->server->host,
            "restoring a partition from its checkpoint of position %" PRIu64, checkpoint->position);
}

void feed_start(struct partition *partition)
{
    uint64_t covered = coverage_lowest(&partition->server->coverage, &partition->keys);
    if (covered > COVERS_SCRAPS)
        partition->position = partition->feed.position = covered - 1;
    else
        start_afresh(partition);
}

static void begin_read(struct partition *partition)
{
    const struct partition_server *server = partition->server;
    struct feed *feed = &partition->feed;
    struct reader_plan plan = {.query.topic = table_facts[partition->facts.table].family,
                               .names = partition->names,
                               .start = feed->position,
                               .end = server->tail.tail + 1,
                               .version = server->tail.version,
                               .archived = server->tail.archived};
    if (feed->checkpoint.id) {
        plan.query.topic = CHECKPOINTS_TOPIC;
        plan.names = (struct name_range){0};
        plan.end = feed->checkpoint.range.end;
    }
    feed->tail_at = server->tail_at;
    feed->is_reading = true;
    reader_start(&feed->reader, &plan);
}

/* A checkpoint that is replaced is dropped, even from under its readers. */
static void end_restore(struct partition *partition)
{
    struct feed *feed = &partition->feed;
    if (feed->records != feed->checkpoint.records) {
        partition_start_over(partition);
        return;
    }
    feed->position = partition->applier.next.position = feed->checkpoint.position;
    feed->checkpoint.id = feed->tail_at = 0;
}

static void end_read(struct partition *partition, cutlog_status status, const struct error *error)
{
    struct feed *feed = &partition->feed;
    struct network *network = partition->server->network;
    reader_stop(&feed->reader);
    feed->is_reading = false;
    network_advance_again(network);
    if (status == CUTLOG_END && feed->checkpoint.id) {
        end_restore(partition);
        return;
    }
    if (status == CUTLOG_END) {
        partition->applier.next.level_at = feed->tail_at;
        return;
    }
    /* Only a derived table can be overtaken by a trim, and the next read passes over that. */
    feed->tail_at = 0;
    if (status == CUTLOG_TRIMMED)
        return;
    feed->retry_at = network->clock.now + RETRY_AFTER;
    partition->server->host->note(partition->server->host, "a partition waits for the log: %s",
                                  error->message);
}

static void read_some(struct partition *partition)
{
    struct feed *feed = &partition->feed;
    struct reader *reader = &feed->reader;
    cutlog_record unused;
    struct error error;
    cutlog_status status = CUTLOG_OK;
    while (partition->applier.next.bytes < partition->server->options.chunk_bytes &&
           (status = reader_next_section(reader, &unused, &error)) == CUTLOG_OK) {
        applier_add(partition, reader->current);
        feed->records++;
    }
    feed->position = reader->next;
    if (!feed->checkpoint.id)
        partition->applier.next.position = feed->position;
    if (status != CUTLOG_OK && status != CUTLOG_TIMEOUT)
        end_read(partition, status, &error);
}

void feed_advance(struct partition *partition)
{
    const struct partition_server *server = partition->server;
    struct feed *feed = &partition->feed;
    const struct node_facts *self = layout_node(server->network->layout, server->network->self);
    /* A disk that is nearly full is spared all that can wait. */
    bool can_wait = self->health == HEALTH_FULL &&
                    (partition_is_derived(partition) || !partition_is_ours(partition));
    if (!feed->is_reading && feed->tail_at != server->tail_at && !can_wait &&
        clock_due(&server->network->clock, feed->retry_at))
        begin_read(partition);
    if (feed->is_reading)
        read_some(partition);
    if (feed->is_reading)
        reader_advance(&feed->reader);
}
