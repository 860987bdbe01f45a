/* Producers that each send a steady stream of small appends through the public API, and note how
 * long they go without an acknowledgement. The calls that fail have printed why. */
#pragma once

#include "client/cutlog.h"

struct steady_load;

/* They are dealt over the shards, afresh whenever one is added. NULL on failure. */
struct steady_load *steady_load_start(const char *url, size_t producers);

/* Pauses count from now on, including those that have begun. */
void steady_load_watch(struct steady_load *load);

/* Has each producer had an append acknowledged that it sent after the last call to the above?
 * Also true once one has failed, which steady_load_stop then reports. */
bool steady_load_is_flowing(const struct steady_load *load);

/* Waits for the appends in flight, and gives the longest pause in nanoseconds. */
bool steady_load_stop(struct steady_load *load, uint64_t *longest_pause);

/* After a stop: does the log hold each record once, in its producer's order, and nothing else? */
bool steady_load_verify(const struct steady_load *load, cutlog *log);

/* After a stop. */
void steady_load_free(struct steady_load *load);
