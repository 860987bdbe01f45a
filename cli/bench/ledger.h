/* What one emulated node knows of its shards: the counts that it has made, and how far they are
 * ordered. Every run that comes back is checked against it. */
#pragma once

#include "cli/bench/schedule.h"

struct ledger_segment {
    uint64_t id;
    uint64_t base;    /* Its count at tick 0. */
    uint64_t ordered; /* A count that it had at `tick`. */
    uint32_t tick, phase;
};

struct ledger_shard {
    uint64_t ordered;
    uint64_t synced; /* As a real server's, it trails by the report that is being written. */
};

struct ledger {
    uint32_t first_shard, copies;
    VECTOR(struct ledger_shard) shards;
    VECTOR(struct ledger_segment) segments; /* `copies` for each shard. */
    uint64_t next_position;
    /* Two sums over its runs. Ledgers whose runs cover some positions once each have the `cover`
     * of one run over them all. Copies of a shard that agree have the same `digest`. */
    uint64_t cover, digest;
    u32_vector waits; /* Scratch space: counts that were just ordered, by their age in ticks. */
};

void ledger_init(struct ledger *ledger, uint32_t first_shard, uint32_t shard_count,
                 uint32_t copies);
void ledger_free(struct ledger *ledger);

/* Takes up an open segment, with the count that it has so far. */
void ledger_adopt(struct ledger *ledger, const struct segment_facts *facts, uint32_t column);

static inline bool ledger_has(const struct ledger *ledger, uint64_t shard)
{
    return shard - ledger->first_shard < ledger->shards.count;
}

static inline uint64_t ledger_count(const struct ledger_segment *segment,
                                    const struct schedule *schedule, uint64_t tick)
{
    return segment->base + schedule_records(schedule, segment->phase, tick);
}

/* Times each count that the runs order. False if they are not what must come next. */
bool ledger_take(struct ledger *ledger, const struct msg_ordered *ordered,
                 struct schedule *schedule, uint64_t now, struct error *error);

/* Is all that has been created ordered? */
bool ledger_is_settled(const struct ledger *ledger, const struct schedule *schedule);

uint64_t ledger_cover(uint64_t first_position, uint64_t end_position);
