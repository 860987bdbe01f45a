#include "ordering/cuts.h"

#include "base/check.h"
#include "base/macros.h"
#include "ordering/commands.h"
#include "ordering/history.h"

#define LAG_UNKNOWN UINT32_MAX

bool report_is_well_formed(const struct msg_report *report, size_t shard_count)
{
    size_t counts = 0, next = 0;
    vector_each (shard, &report->shards) {
        if (shard->shard < next)
            return false;
        next = (size_t)shard->shard + 1;
        counts += shard->segments;
    }
    return next <= shard_count && counts == report->counts.count;
}

/* Counts of sealed segments find no place, and stale ones add nothing. */
static uint64_t growth_of(const struct segment_facts *segment, const struct segment_count *counts,
                          size_t first, size_t end)
{
    while (first < end && counts[first].segment != segment->id)
        first++;
    uint64_t growth = first < end ? counts[first].count - segment->count : 0;
    return growth <= UINT32_MAX ? growth : 0;
}

struct msg_cut cut_as_growth(struct catalogue *catalogue, const struct msg_report *report)
{
    struct cut_scratch *scratch = &catalogue->scratch;
    scratch->steps.count = scratch->growths.count = 0;
    vector_reserve(&scratch->steps, report->shards.count);
    size_t steps = 0, first = 0;
    uint32_t next = 0;
    vector_each (part, &report->shards) {
        /* A leader that has been replaced may hear of shards that it has not applied. */
        if (part->shard >= catalogue->shards.count)
            break;
        const struct catalogue_shard *shard = &catalogue->shards.items[part->shard];
        size_t segments = shard->segments.count;
        vector_reserve(&scratch->growths, segments);
        uint64_t *growths = scratch->growths.items + scratch->growths.count, any = 0;
        for (size_t i = 0; i < segments; i++) {
            growths[i] = growth_of(&shard->segments.items[i], report->counts.items, first,
                                   first + part->segments);
            any |= growths[i];
        }
        first += part->segments;
        if (!any)
            continue;
        uint64_t lag = shard->ordered - MIN(part->synced, shard->ordered);
        scratch->steps.items[steps++] =
            (struct shard_step){part->shard - next, (uint32_t)MIN(lag, LAG_UNKNOWN)};
        scratch->growths.count += segments;
        next = part->shard + 1;
    }
    return (struct msg_cut){.steps = {scratch->steps.items, steps},
                            .growths = SPAN_OF(&scratch->growths)};
}

/* Makes a run of each segment that grows, and returns the end of those. */
static struct run *order_shard(struct catalogue *catalogue, uint32_t id, const uint64_t *growth,
                               struct run *run)
{
    struct catalogue_shard *shard = &catalogue->shards.items[id];
    uint64_t offset = shard->ordered, position = catalogue->tail + 1;
    struct segment_facts *segment = shard->segments.items;
    for (size_t left = shard->segments.count; left > 0; left--, segment++, growth++) {
        uint32_t count = (uint32_t)*growth;
        *run =
            (struct run){offset, position, segment->id, segment->count, catalogue->time, count, id};
        run += count > 0;
        segment->count += count;
        offset += count;
        position += count;
    }
    shard->ordered = offset;
    catalogue->tail = position - 1;
    return run;
}

/* The growth was measured from this very state, so it fits unless our own logic is at fault. */
static void grow(struct catalogue *catalogue, const struct msg_cut *cut)
{
    run_vector *runs = history_begin_cut(catalogue);
    vector_reserve(runs, cut->growths.count);
    struct run *end = runs->items;
    size_t id = 0, used = 0;
    vector_each (step, &cut->steps) {
        id += step->skipped;
        CHECK(id < catalogue->shards.count);
        struct catalogue_shard *shard = &catalogue->shards.items[id];
        CHECK(used + shard->segments.count <= cut->growths.count && step->lag <= shard->ordered);
        if (step->lag != LAG_UNKNOWN)
            history_note_synced(shard, shard->ordered - step->lag);
        end = order_shard(catalogue, (uint32_t)id++, cut->growths.items + used, end);
        used += shard->segments.count;
    }
    CHECK(used == cut->growths.count);
    runs->count = (size_t)(end - runs->items);
}

bool apply_cut(struct catalogue *catalogue, const struct msg_cut *cut, struct error *error)
{
    struct msg_report report = {SPAN_OF(&cut->shards), SPAN_OF(&cut->counts)};
    if (!report_is_well_formed(&report, catalogue->shards.count))
        return FAIL(error, ERROR_INVALID, "the cut is malformed");
    struct msg_cut growth = report.shards.count > 0 ? cut_as_growth(catalogue, &report) : *cut;
    catalogue->time = MAX(catalogue->time, cut->time);
    grow(catalogue, &growth);
    timeline_note(&catalogue->archive.retention,
                  (struct time_mark){catalogue->time, catalogue->tail + 1});
    return true;
}
