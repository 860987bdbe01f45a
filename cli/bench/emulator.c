#include "cli/bench/emulator.h"

#include "base/limits.h"

/* Beyond this a report waits, and the next says all that it would have. */
#define BACKLOG_MAX (64 * KIB)

/* After a failure, a real server asks for the runs that it missed. These do not, as the figures
 * would be a failover's. */
static bool is_steady(struct emulator *emulator)
{
    if (emulator->layout_version != emulator->network->layout->version && !emulator->error.code)
        error_set(&emulator->error, ERROR_UNAVAILABLE,
                  "a real node was marked down: it has failed, or is overloaded");
    return !emulator->error.code;
}

static void on_ordered(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)body;
    struct reporter *reporter = owner;
    struct emulator *emulator = reporter->emulator;
    const struct msg_ordered *ordered = &message->ordered;
    uint64_t now = connection->network->clock.now;
    bool is_first = reporter->ledger.next_position == 0;
    if (message->type != MSG_ORDERED) {
        connection_lost(connection, "its answer makes no sense");
    } else if (is_steady(emulator) && ledger_take(&reporter->ledger, ordered, &emulator->schedule,
                                                  now, &emulator->error)) {
        emulator->slot = MAX(emulator->slot, ordered->slot);
        emulator->tail = MAX(emulator->tail, ordered->tail);
        emulator->answered += is_first && ordered->runs.count > 0;
        if (ordered->runs.count > 0)
            emulator->progress_at = now;
    }
}

static void on_closed(void *owner, struct connection *connection)
{
    struct reporter *reporter = owner;
    struct emulator *emulator = reporter->emulator;
    if (reporter->ledger.next_position > 0 && !emulator->error.code && !emulator->is_done)
        error_set(&emulator->error, ERROR_UNAVAILABLE,
                  "a connection ended (%s): a real node has failed or is overloaded, or another "
                  "generator has the same part",
                  connection->reason.message);
}

static void add_reporter(struct emulator *emulator, uint32_t node, uint32_t column,
                         uint32_t first_shard, uint32_t end_shard)
{
    struct reporter reporter = {emulator, node, (uint8_t)column};
    ledger_init(&reporter.ledger, first_shard, end_shard - first_shard,
                emulator->network->layout->copies);
    vector_push(&emulator->reporters, reporter);
}

static bool has_emulated_leaf(const struct layout *layout, uint32_t shard)
{
    uint32_t leaf = layout_shard(layout, shard)->aggregator;
    return leaf != NO_NODE && layout_is_emulated(layout, leaf);
}

/* Generators take turns at the leaves or, where those are real, at the shards. */
static void add_reporters(struct emulator *emulator)
{
    const struct layout *layout = emulator->network->layout;
    for (uint32_t first = 0, end = 1, turn = 0; first < layout->shards.count; first = end++) {
        const struct layout_shard *shard = layout_shard(layout, first);
        while (has_emulated_leaf(layout, first) && end < layout->shards.count &&
               layout_shard(layout, end)->aggregator == shard->aggregator)
            end++;
        if (turn++ % emulator->setup->parts != emulator->setup->part)
            continue;
        if (has_emulated_leaf(layout, first))
            add_reporter(emulator, shard->aggregator, COLUMN_MERGED, first, end);
        else
            for (uint32_t column = 0; column < layout->copies; column++)
                add_reporter(emulator, shard->servers[column], column, first, end);
    }
}

static void init_link(struct reporter *reporter, struct network *network)
{
    static const struct handler handler = {.message = on_ordered, .closed = on_closed};
    uint32_t parent = reporter->column == COLUMN_MERGED
                          ? layout_node(network->layout, reporter->node)->parent
                          : layout_shard(network->layout, reporter->ledger.first_shard)->aggregator;
    bool is_root = parent == NO_NODE;
    link_init(&reporter->link, network, is_root ? SERVICE_ROOT_AGGREGATOR : SERVICE_AGGREGATOR,
              &handler, reporter, is_root ? LINK_TO_VOTERS : LINK_TO_NODE, parent);
}

void emulator_init(struct emulator *emulator, struct network *network,
                   const struct cuts_setup *setup)
{
    const struct layout *layout = network->layout;
    emulator->network = network;
    emulator->setup = setup;
    emulator->progress_at = network->clock.now;
    schedule_init(&emulator->schedule, setup, (double)setup->writes / layout->copies);
    /* Counts with no records behind them would ruin a real log. */
    for (uint32_t node = 0; node < layout->nodes.count; node++)
        if ((layout_node(layout, node)->roles & ROLE_STORAGE) && !layout_is_emulated(layout, node))
            error_set(&emulator->error, ERROR_INVALID,
                      "that cluster has real storage servers: make one to drive with --init");
    if (emulator->error.code)
        return;
    add_reporters(emulator);
    vector_each (reporter, &emulator->reporters)
        init_link(reporter, network);
    if (emulator->reporters.count == 0)
        error_set(&emulator->error, ERROR_INVALID, "there are more parts than nodes to emulate");
}

/* As an aggregator would, it leaves out the shards that have no news. */
static void report(struct reporter *reporter)
{
    struct emulator *emulator = reporter->emulator;
    const struct schedule *schedule = &emulator->schedule;
    struct ledger *ledger = &reporter->ledger;
    emulator->out_shards.count = emulator->out_counts.count = 0;
    vector_reserve(&emulator->out_shards, ledger->shards.count);
    vector_reserve(&emulator->out_counts, ledger->segments.count);
    struct shard_report *shards = emulator->out_shards.items;
    struct segment_count *counts = emulator->out_counts.items;
    struct shard_report part = {.segments = (uint16_t)ledger->copies,
                                .column = reporter->column,
                                .quorum = (uint8_t)(emulator->network->layout->failures + 1)};
    size_t count = 0;
    for (uint32_t i = 0; i < ledger->shards.count; i++) {
        bool has_news = reporter->reported_tick == 0;
        for (size_t column = 0; column < part.segments; column++) {
            const struct ledger_segment *segment =
                &ledger->segments.items[(size_t)i * part.segments + column];
            uint64_t now = ledger_count(segment, schedule, schedule->tick);
            has_news |= now > ledger_count(segment, schedule, reporter->reported_tick);
            counts[count * part.segments + column] = (struct segment_count){segment->id, now};
        }
        struct ledger_shard *shard = &ledger->shards.items[i];
        shards[count] = part;
        shards[count].shard = ledger->first_shard + i;
        shards[count].synced = shard->synced;
        shard->synced = shard->ordered;
        count += has_news;
    }
    reporter->reported_tick = schedule->tick;
    if (count == 0)
        return;
    link_send(&reporter->link, MESSAGE(MSG_REPORT, .report = {{shards, count},
                                                              {counts, count * part.segments},
                                                              reporter->column == COLUMN_MERGED}));
    emulator->reports++;
}

/* Each server of a shard must have been given the same positions. With all the shards here, those
 * must also be the log's, once each. */
static void check_whole(struct emulator *emulator)
{
    uint64_t covers[COLUMN_MERGED + 1] = {0}, digests[COLUMN_MERGED + 1] = {0};
    vector_each (reporter, &emulator->reporters) {
        covers[reporter->column] += reporter->ledger.cover;
        digests[reporter->column] += reporter->ledger.digest;
    }
    uint8_t first = emulator->reporters.items[0].column;
    vector_each (reporter, &emulator->reporters)
        if (digests[reporter->column] != digests[first])
            error_set(&emulator->error, ERROR_DAMAGED, "a shard's servers got different positions");
    if (emulator->setup->parts == 1 &&
        covers[first] != ledger_cover(emulator->first_tail + 1, emulator->tail + 1))
        error_set(&emulator->error, ERROR_DAMAGED, "the positions have a gap or an overlap");
}

static bool is_settled(const struct emulator *emulator)
{
    vector_each (reporter, &emulator->reporters)
        if (!ledger_is_settled(&reporter->ledger, &emulator->schedule))
            return false;
    return true;
}

static bool is_ready(struct emulator *emulator)
{
    const struct layout *layout = emulator->network->layout;
    if (emulator->layout_version)
        return is_steady(emulator);
    if (!enrolment_advance(emulator))
        return false;
    vector_each (node, &layout->nodes)
        if (node->facts.health != HEALTH_UP)
            return false;
    emulator->layout_version = layout->version;
    return true;
}

void emulator_advance(struct emulator *emulator)
{
    struct network *network = emulator->network;
    struct schedule *schedule = &emulator->schedule;
    if (clock_due(&network->clock, emulator->progress_at + CUTS_PATIENCE))
        error_set(
            &emulator->error, ERROR_UNAVAILABLE,
            "nothing was ordered for %d s: a real node is down, or there is too much to emulate",
            (int)(CUTS_PATIENCE / SECOND));
    if (emulator->error.code || emulator->is_done || !is_ready(emulator))
        return;
    bool is_new = schedule_advance(schedule, &network->clock);
    if (emulator->answered < emulator->reporters.count)
        schedule_postpone(schedule, emulator->setup);
    bool is_over = schedule->tick == schedule->last_tick;
    for (size_t i = 0; (is_new || is_over) && i < emulator->reporters.count; i++) {
        struct reporter *reporter = &emulator->reporters.items[i];
        network->self = reporter->node;
        if (link_advance(&reporter->link))
            reporter->reported_tick = 0;
        if (reporter->reported_tick < schedule->tick && link_has_room(&reporter->link, BACKLOG_MAX))
            report(reporter);
    }
    emulator->is_done = is_over && is_settled(emulator);
    if (emulator->is_done)
        check_whole(emulator);
}

uint64_t emulator_records(const struct emulator *emulator)
{
    const struct schedule *schedule = &emulator->schedule;
    uint64_t records = 0;
    vector_each (reporter, &emulator->reporters)
        if (reporter->column == emulator->reporters.items[0].column)
            vector_each (segment, &reporter->ledger.segments)
                records += segment->ordered - ledger_count(segment, schedule, schedule->warm_tick);
    return records;
}

void emulator_free(struct emulator *emulator)
{
    vector_each (reporter, &emulator->reporters)
        ledger_free(&reporter->ledger);
    vector_free(&emulator->reporters);
    vector_free(&emulator->out_shards);
    vector_free(&emulator->out_counts);
}
