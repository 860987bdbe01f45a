/* The real clocks and entropy, for drivers and commands. State machines never call these. */
#pragma once

#include <time.h>

#include "base/clock.h"

uint64_t system_now(void);
int64_t system_wall(void);
uint64_t system_random(void);

void system_read_clock(struct clock *clock);

static inline struct timespec to_timespec(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}
