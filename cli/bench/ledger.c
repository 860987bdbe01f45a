#include "cli/bench/ledger.h"

#include <inttypes.h>

#include "base/random.h"

/* Segments start at random ages, or their counts would pack better than an old cluster's. */
#define AGE_MAX (UINT64_C(1) << 31)

static uint64_t mix(uint64_t value)
{
    return random_next(&(struct random){value});
}

void ledger_init(struct ledger *ledger, uint32_t first_shard, uint32_t shard_count, uint32_t copies)
{
    *ledger = (struct ledger){.first_shard = first_shard, .copies = copies};
    for (size_t i = 0; i < shard_count; i++)
        vector_push(&ledger->shards, (struct ledger_shard){0});
    for (size_t i = 0; i < (size_t)shard_count * copies; i++)
        vector_push(&ledger->segments, (struct ledger_segment){0});
}

void ledger_free(struct ledger *ledger)
{
    vector_free(&ledger->shards);
    vector_free(&ledger->segments);
    vector_free(&ledger->waits);
}

void ledger_adopt(struct ledger *ledger, const struct segment_facts *facts, uint32_t column)
{
    uint64_t noise = mix(facts->id);
    ledger->segments.items[(facts->shard - ledger->first_shard) * ledger->copies + column] =
        (struct ledger_segment){.id = facts->id,
                                .base = facts->count + 1 + noise % AGE_MAX,
                                .ordered = facts->count,
                                .phase = (uint32_t)(noise >> (64 - RATE_FRACTION_BITS))};
}

uint64_t ledger_cover(uint64_t first_position, uint64_t end_position)
{
    return mix(end_position) - mix(first_position);
}

static struct ledger_segment *segment_of(const struct ledger *ledger, const struct run *run)
{
    if (!ledger_has(ledger, run->shard))
        return NULL;
    struct ledger_segment *segments =
        &ledger->segments.items[(size_t)(run->shard - ledger->first_shard) * ledger->copies];
    for (size_t column = 0; column < ledger->copies; column++)
        if (segments[column].id == run->segment)
            return &segments[column];
    return NULL;
}

/* False unless `count` is one that the segment has had. */
static bool order_through(struct ledger *ledger, struct ledger_segment *segment, uint64_t count,
                          const struct schedule *schedule)
{
    uint64_t ordered = segment->ordered, tick = segment->tick;
    while (ordered < count && tick < schedule->tick) {
        uint64_t next = ledger_count(segment, schedule, ++tick), age = schedule->tick - tick;
        while (ledger->waits.count <= age)
            vector_push(&ledger->waits, 0);
        ledger->waits.items[age] += next > ordered;
        ordered = next;
    }
    segment->ordered = ordered;
    segment->tick = (uint32_t)tick;
    return ordered == count;
}

static bool take_run(struct ledger *ledger, const struct run *run, const struct schedule *schedule)
{
    struct ledger_segment *segment = segment_of(ledger, run);
    if (!segment)
        return false;
    struct ledger_shard *shard = &ledger->shards.items[run->shard - ledger->first_shard];
    if (run->offset != shard->ordered || run->index != segment->ordered || run->count == 0 ||
        run->position < ledger->next_position ||
        !order_through(ledger, segment, run->index + run->count, schedule))
        return false;
    shard->ordered += run->count;
    ledger->digest += run->position * (run->segment + run->index);
    /* Between adjacent runs the cover's terms cancel, so only the jumps are added. */
    if (run->position != ledger->next_position)
        ledger->cover -= ledger_cover(ledger->next_position, run->position);
    ledger->next_position = run->position + run->count;
    return true;
}

bool ledger_take(struct ledger *ledger, const struct msg_ordered *ordered,
                 struct schedule *schedule, uint64_t now, struct error *error)
{
    uint64_t from = ledger->next_position;
    ledger->waits.count = 0;
    vector_each (run, &ordered->runs)
        if (!take_run(ledger, run, schedule) || ledger->next_position > ordered->tail + 1)
            return FAIL(error, ERROR_DAMAGED,
                        "the run at position %" PRIu64 " is not the next of shard %" PRIu32,
                        run->position, run->shard);
    ledger->cover += ledger_cover(from, ledger->next_position);
    vector_each (head, &ordered->heads)
        if (!ledger_has(ledger, head->shard) ||
            head->offset != ledger->shards.items[head->shard - ledger->first_shard].ordered)
            return FAIL(error, ERROR_DAMAGED, "a run of shard %" PRIu64 " did not come back",
                        head->shard);
    for (size_t age = 0; age < ledger->waits.count && schedule->tick - age > schedule->warm_tick;
         age++)
        histogram_add(&schedule->latencies, now - schedule_time_of(schedule, schedule->tick - age),
                      ledger->waits.items[age]);
    return true;
}

bool ledger_is_settled(const struct ledger *ledger, const struct schedule *schedule)
{
    vector_each (segment, &ledger->segments)
        if (segment->ordered < ledger_count(segment, schedule, schedule->tick))
            return false;
    return true;
}
