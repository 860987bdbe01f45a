/* Time as an input. The driver sets it before each event, and sleeps until `wake` afterwards. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER UINT64_MAX

struct clock {
    uint64_t now;  /* Monotonic nanoseconds. Decides when to try things, never what is safe. */
    int64_t wall;  /* Nanoseconds since 1970. Only stamps records. */
    uint64_t wake; /* The earliest deadline that was asked about and has not come. */
    uint64_t resumed_at; /* When the machine was last advanced long after its `wake`. */
};

static inline void clock_wake_at(struct clock *clock, uint64_t deadline)
{
    if (deadline < clock->wake)
        clock->wake = deadline;
}

/* Has the deadline come? If not, the machine will be advanced again when it does. */
static inline bool clock_due(struct clock *clock, uint64_t deadline)
{
    if (deadline > clock->now)
        clock_wake_at(clock, deadline);
    return deadline <= clock->now;
}

/* The same for a wait on others, which starts afresh if we ourselves were suspended. */
static inline bool clock_waited(struct clock *clock, uint64_t since, uint64_t duration)
{
    uint64_t start = since > clock->resumed_at ? since : clock->resumed_at;
    return duration != NEVER && clock_due(clock, start + duration);
}

/* True once a period, starting now. `next` keeps the schedule. Ticks fall on multiples of the
 * period, so that an idle process does all its chores in one wake-up. */
static inline bool clock_every(struct clock *clock, uint64_t *next, uint64_t period)
{
    if (!clock_due(clock, *next))
        return false;
    *next = (clock->now / period + 1) * period;
    clock_wake_at(clock, *next);
    return true;
}

static inline uint64_t time_to_move(uint64_t bytes, uint64_t bytes_a_second)
{
    return bytes * SECOND / bytes_a_second + 1;
}
