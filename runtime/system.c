#include "runtime/system.h"

#include <unistd.h>

#include "base/check.h"

static int64_t read_clock(clockid_t id)
{
    struct timespec time;
    CHECK(clock_gettime(id, &time) == 0);
    return time.tv_sec * (int64_t)SECOND + time.tv_nsec;
}

uint64_t system_now(void)
{
    return (uint64_t)read_clock(CLOCK_MONOTONIC);
}

int64_t system_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

uint64_t system_random(void)
{
    uint64_t value;
    CHECK(getentropy(&value, sizeof value) == 0);
    return value;
}

void system_read_clock(struct clock *clock)
{
    clock->now = system_now();
    clock->wall = system_wall();
}
