/* Appends one record a call through the public API, as a program would, and counts what is
 * acknowledged. The clock runs from the first append to the last acknowledgement. */
#pragma once

#include <stdatomic.h>

#include "cli/bench/histogram.h"
#include "client/cutlog.h"

#define LOAD_TOPIC "bench"

/* Starts each record of a load with a rate, so that a follower can time it. */
struct stamp {
    uint64_t run, due_at;
};

/* Each is written by its client's thread alone, and has a cache line to itself. */
struct load_producer {
    _Alignas(64) cutlog *log;
    int shard;
    _Atomic uint64_t acknowledged, last_position;
};

struct append_load {
    uint64_t size;
    uint64_t in_flight; /* For each producer, or 0. */
    uint64_t rate;      /* For all together, or 0. With neither, it goes flat out. */
    struct load_producer *producers;
    size_t producer_count;
    uint64_t run; /* For the stamps. */

    double seconds;
    struct histogram latencies;
};

/* Forgets any earlier run. False, after printing why, if an append fails. */
bool append_load_run(struct append_load *load, uint64_t duration);

uint64_t append_load_acknowledged(const struct append_load *load);
uint64_t append_load_last_position(const struct append_load *load);
