#include "runtime/system.h"

#include <errno.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/check.h"
#include "base/limits.h"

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

void system_sleep_until(uint64_t deadline)
{
    struct timespec until = to_timespec(deadline);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

void system_sharpen_timers(void)
{
    (void)prctl(PR_SET_TIMERSLACK, 1UL);
}

size_t system_raise_file_limit(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

void system_keep_heap_warm(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 16 * MIB);
    mallopt(M_TRIM_THRESHOLD, 256 * MIB);
}
