/* Counts latencies in fixed memory, to within 1%, from any threads. All zero when empty. */
#pragma once

#include <stdint.h>

enum { HISTOGRAM_PRECISION_BITS = 7 };

struct histogram {
    _Atomic uint64_t total;
    _Atomic uint64_t counts[64 << HISTOGRAM_PRECISION_BITS];
};

void histogram_add(struct histogram *histogram, uint64_t value, uint64_t times);

/* The value that this fraction of them do not exceed, or 0 if there are none. */
uint64_t histogram_quantile(const struct histogram *histogram, double fraction);

struct percentiles {
    double p50_us, p99_us;
};

/* For a histogram of nanoseconds. */
struct percentiles histogram_percentiles(const struct histogram *histogram);
