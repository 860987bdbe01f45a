#include "tests/sim/oracle.h"

#include <inttypes.h>

const char *const topic_names[TOPIC_COUNT + 1] = {"common", "other", "rare"};
const char *const marked_tag[1] = {"marked"};

/* Begins each record. */
struct stamp {
    uint64_t append, index, noise;
};

struct append *oracle_begin_append(struct oracle *oracle, uint32_t producer, uint32_t count)
{
    struct append *append = NEW(struct append);
    *append = (struct append){oracle, oracle->appends.count, producer, count,
                              .after = oracle->acknowledged};
    vector_push(&oracle->appends, append);
    oracle->unsettled++;
    return append;
}

static uint64_t noise_of(const struct append *append, uint64_t index)
{
    return random_next(&(struct random){append->number * RECORDS_IN_AN_APPEND_MAX + index});
}

/* Topics come in long stretches as well as mixed, so that a trim of one can free a file. */
static size_t topic_of(const struct append *append, uint64_t index)
{
    uint64_t draw = noise_of(append, index) % 16;
    return append->number / 100 % 2 || draw < 9 ? 0 : draw < 15 ? 1 : 2;
}

cutlog_record oracle_record(const struct append *append, uint32_t index,
                            uint8_t data[RECORD_SIZE_MAX])
{
    struct stamp stamp = {append->number, index, noise_of(append, index)};
    struct random random = {stamp.noise};
    size_t extra =
        random_below(&random, random_below(&random, 8) ? 100 : RECORD_SIZE_MAX - sizeof stamp);
    memcpy(data, &stamp, sizeof stamp);
    memset(data + sizeof stamp, (int)(stamp.noise & 0xff), extra);
    return (cutlog_record){.topic = topic_names[topic_of(append, index)],
                           .data = data,
                           .size = sizeof stamp + extra,
                           .tags = marked_tag,
                           .tag_count = append->oracle->has_tags && random_below(&random, 3) == 0};
}

uint64_t trim_point_for(const struct trim_points *points, size_t topic)
{
    return MAX(points->before[topic], points->before[ALL_TOPICS]);
}

static bool is_dropped(const struct oracle *oracle, size_t drops, size_t topic, uint64_t position)
{
    for (const struct topic_range *drop = oracle->drops.items; drops-- > 0; drop++)
        if (drop->topic == topic && drop->range.first <= position && position < drop->range.end)
            return true;
    return false;
}

static bool may_be_deleted(const struct oracle *oracle, size_t topic, uint64_t position)
{
    return position < trim_point_for(&oracle->requested, topic) ||
           is_dropped(oracle, oracle->drops.count, topic, position);
}

static void place(struct append *append, uint64_t position)
{
    struct oracle *oracle = append->oracle;
    struct world *world = oracle->world;
    REQUIRE(world, !append->position || append->position == position,
            "append %" PRIu64 " is at both %" PRIu64 " and %" PRIu64, append->number,
            append->position, position);
    REQUIRE(world, position > append->after,
            "append %" PRIu64 " is before one acknowledged before it began", append->number);
    append->position = position;
    while (oracle->log.count < position + append->count)
        vector_push(&oracle->log, NULL);
    for (uint64_t at = position; at < position + append->count; at++) {
        REQUIRE(world, !oracle->log.items[at] || oracle->log.items[at] == append,
                "position %" PRIu64 " holds two records", at);
        oracle->log.items[at] = append;
    }
}

static void check_durable(const struct append *append)
{
    const struct oracle *oracle = append->oracle;
    const struct layout *layout = &oracle->world->genesis;
    if (append->position < oracle->archived ||
        may_be_deleted(oracle, topic_of(append, 0), append->position))
        return;
    uint64_t noise = noise_of(append, 0);
    uint32_t copies = 0;
    for (size_t i = 0; i < oracle->cluster->count && copies <= layout->failures; i++) {
        const struct machine *machine = &oracle->cluster->machines[i];
        copies += machine->was_harmed ||
                  fake_disk_has_durably(&machine->disk, slice_borrow(&noise, sizeof noise));
    }
    REQUIRE(oracle->world, copies > layout->failures,
            "append %" PRIu64 " was acknowledged with %u synced copies", append->number, copies);
}

void oracle_on_outcome(void *context, cutlog_status status, uint64_t position)
{
    struct append *append = context;
    struct oracle *oracle = append->oracle;
    struct world *world = oracle->world;
    world_trace(world, "append %" PRIu64 " of producer %u: status %d, position %" PRIu64,
                append->number, append->producer, status, position);
    REQUIRE(world, !append->is_settled, "append %" PRIu64 " has two outcomes", append->number);
    bool may_fail = status == CUTLOG_FULL       ? oracle->disks_may_fill
                    : status == CUTLOG_CONFLICT ? append->epoch > 0
                                                : oracle->appends_may_fail;
    REQUIRE(world, status == CUTLOG_OK || may_fail, "append %" PRIu64 " failed", append->number);
    append->is_settled = true;
    append->outcome = status;
    oracle->unsettled--;
    world->milestones[status == CUTLOG_OK         ? SAW_STORED
                      : status == CUTLOG_UNKNOWN  ? SAW_UNKNOWN
                      : status == CUTLOG_FULL     ? SAW_REFUSED_FULL
                      : status == CUTLOG_CONFLICT ? SAW_FENCED
                                                  : SAW_REFUSED]++;
    if (status != CUTLOG_OK)
        return;
    place(append, position);
    oracle->acknowledged = MAX(oracle->acknowledged, position + append->count - 1);
    if (append->number % 8 == 0)
        check_durable(append);
}

static bool matches(const cutlog_query *query, const cutlog_record *record)
{
    return (!query->topic || strcmp(query->topic, record->topic) == 0) &&
           record->tag_count >= query->tag_count && record->time >= query->since;
}

void oracle_on_record(struct oracle *oracle, const cutlog_record *record, const cutlog_query *query,
                      const struct trim_points *known)
{
    struct world *world = oracle->world;
    struct stamp stamp = {.append = UINT64_MAX};
    if (record->size >= sizeof stamp)
        memcpy(&stamp, record->data, sizeof stamp);
    REQUIRE(world, stamp.append < oracle->appends.count, "position %" PRIu64 " was never appended",
            record->position);
    struct append *append = oracle->appends.items[stamp.append];
    uint8_t data[RECORD_SIZE_MAX];
    cutlog_record sent = oracle_record(append, (uint32_t)stamp.index, data);
    REQUIRE(world,
            record->size == sent.size && memcmp(record->data, data, sent.size) == 0 &&
                strcmp(record->topic, sent.topic) == 0 && record->tag_count == sent.tag_count,
            "position %" PRIu64 " is not what was appended", record->position);
    REQUIRE(world, matches(query, record), "position %" PRIu64 " was not asked for",
            record->position);
    REQUIRE(world,
            record->position >= trim_point_for(known, topic_of(append, stamp.index)) &&
                !is_dropped(oracle, known->drops, topic_of(append, stamp.index), record->position),
            "position %" PRIu64 " was read after it was deleted", record->position);
    REQUIRE(world, !append->time || append->time == record->time,
            "position %" PRIu64 " has two times", record->position);
    REQUIRE(world,
            !oracle->clocks_are_checked ||
                record->time <= WALL_AT_START + (int64_t)(world->now + 2 * SECOND),
            "one node's clock put position %" PRIu64 " in the future", record->position);
    append->time = record->time;
    place(append, record->position - stamp.index);
    world->milestones[SAW_RECORD_READ]++;
}

void oracle_on_skip(struct oracle *oracle, struct skip skip)
{
    if (skip.from < skip.end)
        vector_push(&oracle->skips, skip);
}

void oracle_on_takeover(struct oracle *oracle, struct takeover tenure)
{
    vector_each (other, &oracle->tenures)
        REQUIRE(oracle->world, other->expected != tenure.expected,
                "two takeovers from epoch %" PRIu64 " succeeded", tenure.expected);
    vector_push(&oracle->tenures, tenure);
}

static void check_fence(const struct oracle *oracle, const struct append *append)
{
    vector_each (tenure, &oracle->tenures)
        REQUIRE(oracle->world,
                !append->epoch ||
                    (append->position > tenure->tail) == (append->epoch >= tenure->epoch),
                "append %" PRIu64 " lies outside its claim's tenure", append->number);
}

static void check_skip(const struct oracle *oracle, const struct skip *skip)
{
    for (uint64_t position = skip->from; position < skip->end; position++) {
        const struct append *append =
            position < oracle->log.count ? oracle->log.items[position] : NULL;
        bool may_be_trimmed = false;
        for (size_t topic = 0; topic < TOPIC_COUNT; topic++)
            if (!append || topic == topic_of(append, position - append->position))
                may_be_trimmed |= may_be_deleted(oracle, topic, position);
        REQUIRE(oracle->world, may_be_trimmed || (append && !skip->was_told),
                "position %" PRIu64 " is lost", position);
        if (!append || skip->was_told)
            continue;
        uint8_t data[RECORD_SIZE_MAX];
        cutlog_record record = oracle_record(append, (uint32_t)(position - append->position), data);
        record.time = append->time;
        /* A read from a time starts at the first record of that time that is left. */
        REQUIRE(oracle->world,
                !matches(&skip->query, &record) || (skip->query.since && may_be_trimmed) ||
                    (skip->query.topic &&
                     is_dropped(oracle, oracle->drops.count,
                                topic_of(append, position - append->position), position)),
                "a reader skipped position %" PRIu64, position);
    }
}

void oracle_check_history(struct oracle *oracle, uint64_t tail)
{
    struct world *world = oracle->world;
    REQUIRE(world, oracle->log.count <= tail + 1, "the tail has gone back to %" PRIu64, tail);
    vector_each (skip, &oracle->skips)
        check_skip(oracle, skip);

    u64_vector latest = {0}; /* By producer. */
    int64_t time = 0;
    vector_each (item, &oracle->log) {
        const struct append *append = *item;
        if (!append)
            continue;
        while (latest.count <= append->producer)
            vector_push(&latest, 0);
        REQUIRE(world, append->outcome == CUTLOG_OK || append->outcome == CUTLOG_UNKNOWN,
                "append %" PRIu64 " was refused, and is in the log", append->number);
        REQUIRE(world, append->number >= latest.items[append->producer],
                "append %" PRIu64 " is out of order", append->number);
        REQUIRE(world, !append->time || append->time >= time, "time goes back at position %" PRIu64,
                append->position);
        check_fence(oracle, append);
        latest.items[append->producer] = append->number;
        time = MAX(time, append->time);
    }
    vector_free(&latest);
}

void oracle_free(struct oracle *oracle)
{
    vector_each (append, &oracle->appends)
        free(*append);
    vector_free(&oracle->appends);
    vector_free(&oracle->log);
    vector_free(&oracle->skips);
    vector_free(&oracle->tenures);
    vector_free(&oracle->drops);
}
