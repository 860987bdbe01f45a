/* Before any load, the emulated servers open their segments, or find them open from a past run. */
#include "cli/bench/emulator.h"

static struct reporter *current(const struct emulator *emulator)
{
    return &emulator->reporters.items[emulator->enrolment.reporter];
}

static void ask_for_segments(struct emulator *emulator)
{
    const struct ledger *ledger = &current(emulator)->ledger;
    VECTOR(struct shard_offset) shards = {0};
    for (size_t i = 0; i < ledger->shards.count; i++)
        vector_push(&shards, (struct shard_offset){UINT64_MAX, ledger->first_shard + i});
    link_send(&emulator->enrolment.link, MESSAGE(MSG_SYNC, .sync.shards = SPAN_OF(&shards)));
    vector_free(&shards);
}

/* False until the current server has a segment in each shard. */
static bool take_segments(struct emulator *emulator, const struct msg_ordered *catalogue)
{
    const struct layout *layout = emulator->network->layout;
    struct ledger *ledger = &current(emulator)->ledger;
    size_t own = 0;
    vector_each (head, &catalogue->heads)
        if (ledger_has(ledger, head->shard))
            ledger->shards.items[head->shard - ledger->first_shard].ordered = head->offset;
    vector_each (facts, &catalogue->segments) {
        int column = layout_column(layout, facts->shard, facts->writer);
        if (column < 0 || column >= (int)ledger->copies || !ledger_has(ledger, facts->shard))
            continue;
        ledger_adopt(ledger, facts, (uint32_t)column);
        own += column == (int)emulator->enrolment.column;
    }
    emulator->first_tail = catalogue->tail;
    return own == ledger->shards.count;
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)body;
    struct emulator *emulator = owner;
    struct enrolment *enrolment = &emulator->enrolment;
    emulator->progress_at = connection->network->clock.now;
    if (message->type != MSG_ORDERED)
        return;
    if (!take_segments(emulator, &message->ordered)) {
        ask_for_segments(emulator);
        return;
    }
    enrolment->column = (enrolment->column + 1) % connection->network->layout->copies;
    enrolment->reporter += enrolment->column == 0;
    /* The last connection stays, to bring news of nodes that have yet to come up. */
    if (enrolment->reporter == emulator->reporters.count)
        return;
    uint32_t leader = enrolment->link.target;
    link_end(&enrolment->link);
    link_point_at(&enrolment->link, leader);
}

bool enrolment_advance(struct emulator *emulator)
{
    static const struct handler handler = {.message = on_message};
    struct network *network = emulator->network;
    struct enrolment *enrolment = &emulator->enrolment;
    if (enrolment->reporter == emulator->reporters.count)
        return true;
    if (!enrolment->link.network)
        link_init(&enrolment->link, network, SERVICE_CATALOGUE, &handler, emulator, LINK_TO_VOTERS,
                  0);
    const struct ledger *ledger = &current(emulator)->ledger;
    network->self = layout_server(network->layout, ledger->first_shard, enrolment->column);
    if (!link_advance(&enrolment->link))
        return false;
    for (uint32_t i = 0; i < ledger->shards.count; i++)
        link_send(&enrolment->link,
                  MESSAGE(MSG_OPEN, .open = {ledger->first_shard + i, network->self}));
    ask_for_segments(emulator);
    return false;
}
