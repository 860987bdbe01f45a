/* Brings a partition level with the log: from what the store has, or else from a checkpoint, or
 * else from the beginning. It reads up to each tail that the server hears of, and not a cut at a
 * time, so following costs other topics' appends nothing. */
#include <inttypes.h>

#include "consumers/partition/server.h"

#define RETRY_AFTER SECOND
/* While others wait to read, a long read makes way after this, for a tenth as long. */
#define TURN (200 * MILLISECOND)
/* What one read has in memory. */
enum { CHUNKS_FOR_A_READ = 8 };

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
    struct partition_server *server = partition->server;
    uint64_t covered = coverage_lowest(&server->coverage, &partition->keys);
    if (covered <= COVERS_SCRAPS) {
        start_afresh(partition);
        return;
    }
    partition->position = partition->feed.position = covered - 1;
    /* After a merge, the half that was further on is about to be taken back. */
    server->steward.must_save |= coverage_highest(&server->coverage, &partition->keys) > covered;
    network_advance_again(server->network);
}

static void begin_read(struct partition *partition)
{
    struct partition_server *server = partition->server;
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
    feed->began_at = server->network->clock.now;
    feed->is_reading = true;
    server->feeds++;
    reader_start(&feed->reader, &plan);
}

static void stop_reading(struct partition *partition)
{
    reader_stop(&partition->feed.reader);
    partition->server->feeds -= partition->feed.is_reading;
    partition->feed.is_reading = false;
    network_advance_again(partition->server->network);
}

void feed_stop(struct partition *partition)
{
    stop_reading(partition);
    reader_hang_up(&partition->feed.reader);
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
    stop_reading(partition);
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

static bool may_begin(struct partition *partition)
{
    struct partition_server *server = partition->server;
    struct network *network = server->network;
    /* A disk that is nearly full is spared all that can wait. */
    if (partition->feed.tail_at == server->tail_at ||
        (server_is_full(server) && !partition_is_ours_to_write(partition)) ||
        !clock_due(&network->clock, partition->feed.retry_at))
        return false;
    if (server->feeds <=
        server_memory(server, FOR_FEEDS) / CHUNKS_FOR_A_READ / server->options.chunk_bytes)
        return true;
    server->feed_refused_at = network->clock.now;
    return false;
}

/* Only one that is getting somewhere: a slow start would otherwise be made again and again. */
static void make_way_if_due(struct partition *partition)
{
    struct feed *feed = &partition->feed;
    if (partition->server->feed_refused_at < feed->began_at + TURN ||
        feed->position == feed->reader.plan.start)
        return;
    stop_reading(partition);
    feed->tail_at = 0;
    feed->retry_at = partition->server->network->clock.now + TURN / 10;
}

void feed_advance(struct partition *partition)
{
    struct feed *feed = &partition->feed;
    if (feed->is_reading)
        make_way_if_due(partition);
    if (!feed->is_reading && may_begin(partition))
        begin_read(partition);
    if (feed->is_reading)
        read_some(partition);
    if (feed->is_reading)
        reader_advance(&feed->reader);
}
