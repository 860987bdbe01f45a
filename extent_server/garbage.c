#include "extent_server/garbage.h"

#include "base/checksum.h"

static bool is_news(const struct drop *drop, const struct extent_facts *extent)
{
    return drop->facts.version > extent->purged_as_of;
}

static bool has_new_drop(const struct trims *trims, const struct extent_facts *extent,
                         const char *topic, struct range range)
{
    for (const struct drop *drop; (drop = drops_from(&trims->drops, topic, range.first)) &&
                                  ranges_overlap(drop->facts.range, range);
         range.first = drop->facts.range.end)
        if (is_news(drop, extent))
            return true;
    return false;
}

/* Any deleted position in a strip may be its largest record. */
static uint64_t bound_part(const struct trims *trims, const char *topic,
                           const struct topic_tally *tally, strip_span strips)
{
    uint64_t print = fingerprint(topic), bytes = 0;
    vector_each (strip, &strips) {
        struct range range = range_within(strip->range, tally->range);
        if (print < strip->low || print > strip->high || range.first >= range.end)
            continue;
        uint64_t deleted = range.end - range.first - trims_count_kept(trims, topic, range);
        bytes += MIN(MIN(deleted, strip->size) * strip->largest, strip->size);
    }
    return MIN(bytes, tally->bytes);
}

struct garbage garbage_measure(const struct trims *trims, const struct extent_facts *extent,
                               struct slice shares, strip_span strips)
{
    struct garbage garbage = {.is_all = true};
    struct topic_share share;
    for (const char *topic; strip_next_share(&shares, &share, &topic);) {
        uint64_t kept = trims_count_kept(trims, topic, share.tally.range);
        bool has_dropped = has_new_drop(trims, extent, topic, share.tally.range);
        garbage.is_all &= kept == 0;
        garbage.has_dropped |= has_dropped;
        if (kept == 0) {
            garbage.bytes += share.tally.bytes;
        } else if (kept < share.kept || has_dropped) {
            garbage.bytes += bound_part(trims, topic, &share.tally, strips);
            garbage.needs_strips |= strips.count == 0;
        }
    }
    return garbage;
}

bool garbage_is_suspected(const struct trims *trims, const struct extent_facts *extent)
{
    vector_each (drop, &trims->drops.ranges)
        if (is_news(drop, extent) && ranges_overlap(drop->facts.range, extent->range))
            return true;
    return false;
}
