/* An open loop: load is created at fixed ticks, and timed from them however late it is sent. */
#pragma once

#include "base/clock.h"
#include "base/macros.h"
#include "cli/bench/cuts.h"
#include "cli/bench/histogram.h"

/* How long a run waits for any progress. */
#define CUTS_PATIENCE (20 * SECOND)

enum { RATE_FRACTION_BITS = 20 };

struct schedule {
    uint64_t start; /* Of tick 0, or NEVER. */
    uint64_t interval;
    uint64_t warm_tick, last_tick; /* The ticks after the first, up to the second, are timed. */
    uint64_t step;                 /* Records a tick from one source, as a fixed-point number. */
    uint64_t tick;                 /* The last that has come. */
    struct histogram latencies;
};

/* Begins the warm-up again. */
static inline void schedule_postpone(struct schedule *schedule, const struct cuts_setup *setup)
{
    schedule->warm_tick = schedule->tick + MAX(setup->warm_up / setup->interval, 1);
    schedule->last_tick = schedule->warm_tick + MAX(setup->duration / setup->interval, 1);
}

static inline void schedule_init(struct schedule *schedule, const struct cuts_setup *setup,
                                 double rate)
{
    schedule->start = NEVER;
    schedule->interval = setup->interval;
    schedule_postpone(schedule, setup);
    schedule->step =
        (uint64_t)(rate * (double)setup->interval / SECOND * (1 << RATE_FRACTION_BITS));
}

static inline uint64_t schedule_time_of(const struct schedule *schedule, uint64_t tick)
{
    return schedule->start + tick * schedule->interval;
}

/* True if a new tick has come. */
static inline bool schedule_advance(struct schedule *schedule, struct clock *clock)
{
    uint64_t before = schedule->tick;
    schedule->start = MIN(schedule->start, clock->now);
    schedule->tick = MIN((clock->now - schedule->start) / schedule->interval, schedule->last_tick);
    if (schedule->tick < schedule->last_tick)
        clock_wake_at(clock, schedule_time_of(schedule, schedule->tick + 1));
    return schedule->tick > before;
}

/* How many records a source has created by a tick. `phase` is a fraction of a record. */
static inline uint64_t schedule_records(const struct schedule *schedule, uint64_t phase,
                                        uint64_t tick)
{
    return (phase + tick * schedule->step) >> RATE_FRACTION_BITS;
}
