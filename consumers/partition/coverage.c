#include "consumers/partition/coverage.h"

#include "base/memory.h"

static size_t count_below(const struct coverage *coverage, const char *bound)
{
    return vector_search(&coverage->steps, step, strcmp(step->from, bound) < 0);
}

static size_t count_through(const struct coverage *coverage, const char *bound)
{
    return vector_search(&coverage->steps, step, strcmp(step->from, bound) <= 0);
}

static uint64_t value_after(const struct coverage *coverage, size_t steps)
{
    return steps > 0 ? coverage->steps.items[steps - 1].value : COVERS_NOTHING;
}

void coverage_set(struct coverage *coverage, const struct key_range *range, uint64_t value)
{
    size_t at = count_below(coverage, range->low), end = count_through(coverage, range->high);
    uint64_t beyond = value_after(coverage, end);
    for (; end > at; end--) {
        free(coverage->steps.items[at].from);
        vector_remove(&coverage->steps, at);
    }
    if (beyond != value)
        vector_insert(&coverage->steps, at,
                      (struct coverage_step){copy_string(range->high), beyond});
    if (value_after(coverage, at) != value)
        vector_insert(&coverage->steps, at, (struct coverage_step){copy_string(range->low), value});
}

uint64_t coverage_lowest(const struct coverage *coverage, const struct key_range *range)
{
    uint64_t lowest = UINT64_MAX;
    for (size_t steps = count_through(coverage, range->low),
                end = count_below(coverage, range->high);
         steps <= end; steps++)
        lowest = MIN(lowest, value_after(coverage, steps));
    return lowest;
}

uint64_t coverage_highest(const struct coverage *coverage, const struct key_range *range)
{
    uint64_t highest = 0;
    for (size_t steps = count_through(coverage, range->low),
                end = count_below(coverage, range->high);
         steps <= end; steps++)
        highest = MAX(highest, value_after(coverage, steps));
    return highest;
}

void coverage_encode(const struct coverage *coverage, byte_vector *out)
{
    vector_each (step, &coverage->steps) {
        put_string(out, step->from);
        put_u64(out, step->value);
    }
}

void coverage_decode(struct coverage *coverage, struct slice bytes)
{
    for (struct fields fields = {bytes}; fields.rest.size > 0;) {
        char *from = copy_string(take_string(&fields));
        vector_push(&coverage->steps, (struct coverage_step){from, take_u64(&fields)});
    }
}

void coverage_free(struct coverage *coverage)
{
    vector_each (step, &coverage->steps)
        free(step->from);
    vector_free(&coverage->steps);
}
