/* Counts latencies in fixed memory, to within 1%. All zero when empty. */
#pragma once

#include <stdint.h>

enum { HISTOGRAM_PRECISION_BITS = 7 };

struct histogram {
    uint64_t total;
    uint64_t counts[64 << HISTOGRAM_PRECISION_BITS];
};

void histogram_add(struct histogram *histogram, uint64_t value);

/* The value that this fraction of them do not exceed, or 0 if there are none. */
uint64_t histogram_quantile(const struct histogram *histogram, double fraction);
