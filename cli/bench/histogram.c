#include "cli/bench/histogram.h"

#include "base/clock.h"
#include "base/memory.h"

/* A bucket is a value's leading bits, and how far they were shifted. */
void histogram_add(struct histogram *histogram, uint64_t value, uint64_t times)
{
    int shift = MAX(63 - __builtin_clzll(value | 1) - HISTOGRAM_PRECISION_BITS, 0);
    histogram->counts[((uint64_t)shift << HISTOGRAM_PRECISION_BITS) + (value >> shift)] += times;
    histogram->total += times;
}

uint64_t histogram_quantile(const struct histogram *histogram, double fraction)
{
    uint64_t seen = 0;
    for (uint64_t bucket = 0; bucket < LENGTH(histogram->counts); bucket++) {
        seen += histogram->counts[bucket];
        if (seen > 0 && (double)seen >= fraction * (double)histogram->total) {
            uint64_t shift = MAX(bucket >> HISTOGRAM_PRECISION_BITS, 1) - 1;
            return ((bucket - (shift << HISTOGRAM_PRECISION_BITS) + 1) << shift) - 1;
        }
    }
    return 0;
}

struct percentiles histogram_percentiles(const struct histogram *histogram)
{
    return (struct percentiles){(double)histogram_quantile(histogram, 0.5) / MICROSECOND,
                                (double)histogram_quantile(histogram, 0.99) / MICROSECOND};
}
