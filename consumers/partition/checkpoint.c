/* Writes a partition's keys into the log, from where they reach the extents like any records.
 *
 * One is due when the partition has doubled, so all of them together cost a few times its size. The
 * standby writes it if there is one, which leaves the owner alone. */
#include <inttypes.h>

#include "consumers/partition/server.h"

#define LOOK_PERIOD SECOND
#define RETRY_AFTER (10 * SECOND)
enum { LOG_FOR_SIZE = 4 };

static bool is_due(const struct partition *partition)
{
    const struct partition_server *server = partition->server;
    const struct partition_facts *facts = &partition->facts;
    const struct checkpoint_facts *last =
        map_checkpoint(&server->network->layout->map, facts->checkpoint);
    uint64_t bytes = partition->survey.bytes, least = server->options.checkpoint_bytes;
    uint32_t writer = facts->standby == NO_NODE ? facts->owner : facts->standby;
    return writer == server->network->self && partition->level_at && server->has_room &&
           (bytes >= MAX(least, last ? 2 * last->bytes : 0) ||
            partition->bytes_applied >= LOG_FOR_SIZE * MAX(least, bytes));
}

static void ask(struct partition_server *server, struct msg_partition command)
{
    server->checkpointer.question =
        (struct question){*MESSAGE(MSG_PARTITION, .partition = command), NEVER};
    control_ask(&server->control, &server->checkpointer.question);
}

/* With a partition of 0, it abandons the checkpoint. */
static void end(struct partition_server *server, uint64_t partition)
{
    struct checkpointer *writer = &server->checkpointer;
    if (writer->step == CHECKPOINT_WRITING)
        producer_free(&writer->producer);
    vector_free(&writer->chunk);
    writer->step = CHECKPOINT_ENDING;
    writer->due_at = server->network->clock.now + (partition ? LOOK_PERIOD : RETRY_AFTER);
    ask(server, (struct msg_partition){.action = PARTITION_END_CHECKPOINT,
                                       .id = partition,
                                       .checkpoint = {&writer->facts, 1}});
}

static void look(struct partition_server *server)
{
    struct checkpointer *writer = &server->checkpointer;
    const struct checkpoint_facts *open = map_open_checkpoint(&server->network->layout->map);
    writer->due_at = server->network->clock.now + LOOK_PERIOD;
    if (open && open->writer == server->network->self) { /* In an earlier life. */
        writer->facts = *open;
        end(server, 0);
    }
    vector_each (partition, &server->partitions) {
        if (open || !is_due(*partition))
            continue;
        writer->step = CHECKPOINT_BEGINNING;
        writer->source = (*partition)->life;
        writer->partition = (*partition)->facts.id;
        ask(server, (struct msg_partition){.action = PARTITION_BEGIN_CHECKPOINT,
                                           .owner = server->network->self});
        return;
    }
}

/* NULL once it has been dropped, after which its keys may go at any time. */
static const struct partition *source_of(const struct partition_server *server)
{
    const struct partition *partition = server_partition(server, server->checkpointer.partition);
    return partition && partition->life == server->checkpointer.source && !server->is_broken
               ? partition
               : NULL;
}

static void begin(struct partition_server *server)
{
    struct checkpointer *writer = &server->checkpointer;
    const struct partition *partition = source_of(server);
    writer->facts = (struct checkpoint_facts){writer->question.answer.epoch};
    if (!partition) {
        end(server, 0);
        return;
    }
    writer->step = CHECKPOINT_WRITING;
    writer->facts.position = partition->position;
    writer->facts.bytes = partition->survey.bytes;
    writer->keys = partition->keys;
    writer->next.size = writer->due_at = 0;
    writer->has_more = true;
    producer_init(&writer->producer, server->network, NEVER, 0);
    writer->producer.claim = CHECKPOINTS_TOPIC;
    writer->producer.claim_epoch = writer->facts.id;
}

static bool run_copy(struct errand *errand, struct kv *kv, struct error *error)
{
    struct checkpointer *writer = CONTAINER_OF(errand, struct checkpointer, errand);
    struct store_view view = view_open(kv, NULL);
    writer->chunk.count = 0;
    writer->has_more = view_copy_range(&view, &writer->keys, &writer->next,
                                       errand->server->options.chunk_bytes, &writer->chunk);
    return view_close(&view, error);
}

static void send_chunk(struct partition_server *server)
{
    struct checkpointer *writer = &server->checkpointer;
    struct batch_builder builder = {0};
    batch_add(&builder,
              &(struct record){CHECKPOINTS_TOPIC, writer->chunk.items, writer->chunk.count}, NULL);
    struct slice batch = producer_append_batch(&writer->producer, NO_SHARD, &builder);
    writer->facts.records++;
    writer->due_at =
        server->network->clock.now + time_to_move(batch.size, server->options.checkpoint_rate);
    slice_release(&batch);
}

static void write_some(struct partition_server *server)
{
    struct checkpointer *writer = &server->checkpointer;
    struct producer *producer = &writer->producer;
    if (errand_collect(&writer->errand))
        send_chunk(server);
    producer_advance(producer);
    while (producer->finished.count > 0 && !producer->finished.items[0].code)
        vector_shift(&producer->finished);
    if (writer->errand.is_out)
        return;
    if (producer->finished.count > 0 || !source_of(server)) {
        end(server, 0);
    } else if (!writer->has_more && producer->queue.count == 0) {
        server->host->note(server->host, "wrote a partition's checkpoint of position %" PRIu64,
                           writer->facts.position);
        end(server, writer->partition);
    } else if (writer->has_more && producer->queue.count < 2 &&
               clock_due(&server->network->clock, writer->due_at)) {
        errand_start(&writer->errand, server, LANE_TABLE_READS, run_copy);
    }
}

void checkpointer_advance(struct partition_server *server)
{
    struct checkpointer *writer = &server->checkpointer;
    if (writer->step == CHECKPOINT_BEGINNING && writer->question.done &&
        !writer->question.error.code)
        begin(server);
    else if (writer->step != CHECKPOINT_WRITING && writer->question.done)
        writer->step = CHECKPOINT_NONE;
    if (writer->step == CHECKPOINT_WRITING)
        write_some(server);
    else if (writer->step == CHECKPOINT_NONE && server->tail_at &&
             server->network->clock.now >= writer->due_at)
        look(server);
}

void checkpointer_free(struct checkpointer *checkpointer)
{
    if (checkpointer->step == CHECKPOINT_WRITING)
        producer_free(&checkpointer->producer);
    vector_free(&checkpointer->chunk);
}
