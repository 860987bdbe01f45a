/* The real clocks and entropy, for drivers and commands. State machines never call these. */
#pragma once

#include <time.h>

#include "base/clock.h"

uint64_t system_now(void);
int64_t system_wall(void);
uint64_t system_random(void);

void system_read_clock(struct clock *clock);

void system_sleep_until(uint64_t deadline);

/* Stops the kernel from putting off this thread's wake-ups, and those of threads that it starts. */
void system_sharpen_timers(void);

/* As far as it will go. Returns the limit. */
size_t system_raise_file_limit(void);

/* Buffers come and go by the gigabyte, and fresh pages for each would cost more than filling it.
 * So this keeps the heap until malloc_trim is called. */
void system_keep_heap_warm(void);

static inline struct timespec to_timespec(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}
