/* A wall clock that the test can move. */
#include <time.h>

#include "control.h"
#include "replace.h"

static int on_clock_gettime(clockid_t id, struct timespec *time)
{
    int result = REAL(clock_gettime)(id, time);
    if (result == 0 && id == CLOCK_REALTIME)
        time->tv_sec += control->clock_offset_s;
    return result;
}
REPLACE(clock_gettime, on_clock_gettime);
