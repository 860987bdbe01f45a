#include "ordering/trims.h"

#include "base/limits.h"
#include "base/memory.h"
#include "wire/names.h"

#define RESERVED "$"

static size_t place_of(const struct trims *trims, const char *topic)
{
    return vector_search(&trims->topics, trim, strcmp(trim->topic, topic) < 0);
}

static struct topic_trim *find(const struct trims *trims, const char *topic)
{
    size_t at = place_of(trims, topic);
    bool found = at < trims->topics.count && strcmp(trims->topics.items[at].topic, topic) == 0;
    return found ? &trims->topics.items[at] : NULL;
}

uint64_t trims_first(const struct trims *trims, const char *topic)
{
    /* A topic's point is kept only while it is above the whole log's. */
    const struct topic_trim *trim = topic_is_reserved(topic) ? NULL : find(trims, topic);
    if (!trim)
        trim = find(trims, "");
    uint64_t first = trim ? trim->point.before : 1;
    const struct topic_trim *start =
        first > 1 && topic_is_reserved(topic) ? find(trims, RESERVED) : NULL;
    return start ? MIN(first, start->point.before) : first;
}

uint64_t trims_floor(const struct trims *trims)
{
    uint64_t floor = trims_first(trims, RESERVED);
    vector_each (pointer, &trims->streams.pointers)
        if (pointer->range.first < pointer->range.end)
            floor = MIN(floor, pointer->range.first);
    return floor;
}

struct range trims_next_left(const struct trims *trims, const char *topic, struct range within,
                             enum view view)
{
    if (within.first >= trims->highest && within.first < within.end)
        return within;
    uint64_t first = trims_first(trims, topic);
    for (uint64_t at = within.first; at < within.end;) {
        struct range left = {MAX(at, first), within.end};
        const struct pointer *pointer =
            view != VIEW_LIVE && at < first
                ? streams_first_over(&trims->streams, topic, (struct range){at, first})
                : NULL;
        if (pointer)
            left = range_within(pointer->range, (struct range){at, within.end});
        const struct drop *drop = drops_from(&trims->drops, topic, left.first);
        if (left.first >= left.end)
            break;
        if (!drop || drop->facts.range.first > left.first)
            return (struct range){left.first,
                                  drop ? MIN(left.end, drop->facts.range.first) : left.end};
        at = drop->facts.range.end;
    }
    return (struct range){within.end, within.end};
}

uint64_t trims_count_kept(const struct trims *trims, const char *topic, struct range within)
{
    uint64_t count = 0;
    while (within.first < within.end) {
        struct range left = trims_next_left(trims, topic, within, VIEW_KEPT);
        count += left.end - left.first;
        within.first = left.end;
    }
    return count;
}

bool trims_have_room(const struct trims *trims, const char *topic, struct error *error)
{
    size_t trimmed_topics = trims->topics.count - (find(trims, "") != NULL);
    return !*topic || find(trims, topic) ||
           (trimmed_topics < TRIMMED_TOPICS_MAX &&
            trims->bytes + drop_weight(topic) <= TRIMS_BYTES_MAX) ||
           FAIL(error, ERROR_INVALID,
                "at most %d topics, with %zu MiB of names, can have a trim point of their own; "
                "trim the whole log, or drop the records",
                TRIMMED_TOPICS_MAX, TRIMS_BYTES_MAX / MIB);
}

static void drop_through(struct trims *trims, uint64_t before)
{
    size_t kept = 0;
    vector_each (trim, &trims->topics) {
        if (trim->point.before > before ||
            (topic_is_reserved(trim->topic) && before < UINT64_MAX)) {
            trims->topics.items[kept++] = *trim;
        } else {
            trims->bytes -= drop_weight(trim->topic);
            free(trim->topic);
        }
    }
    trims->topics.count = kept;
}

static void add(struct trims *trims, const char *topic, struct trim_point point)
{
    size_t at = place_of(trims, topic);
    vector_insert(&trims->topics, at, (struct topic_trim){copy_string(topic), point});
    trims->bytes += drop_weight(topic);
}

void trims_spare_reserved(struct trims *trims, struct trim_point start)
{
    if (!find(trims, RESERVED))
        add(trims, RESERVED, start);
}

bool trims_raise(struct trims *trims, const char *topic, struct trim_point point)
{
    if (point.before <= trims_first(trims, topic))
        return false;
    trims->highest = MAX(trims->highest, point.before);
    trims->changes++;
    trims->highest_point = MAX(trims->highest_point, point.before);
    if (!*topic)
        drop_through(trims, point.before);

    struct topic_trim *trim = find(trims, topic);
    if (trim)
        trim->point = point;
    else
        add(trims, topic, point);
    return true;
}

void trims_import(struct trims *trims, const struct msg_ordered *ordered)
{
    for (size_t i = 0; i < ordered->trims.count; i++) {
        if (topic_is_reserved(ordered->topics.items[i]))
            trims_spare_reserved(trims, ordered->trims.items[i]);
        else
            trims_raise(trims, ordered->topics.items[i], ordered->trims.items[i]);
    }
}

void trims_free(struct trims *trims)
{
    drop_through(trims, UINT64_MAX);
    vector_free(&trims->topics);
    drops_free(&trims->drops);
    streams_free(&trims->streams);
}
