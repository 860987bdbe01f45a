#include "ordering/drops.h"

#include "base/memory.h"

/* Covers its range and the name's framing in a snapshot. */
enum { OVERHEAD = 32 };

size_t drop_weight(const char *topic)
{
    return strlen(topic) + OVERHEAD;
}

static bool is_before(const struct drop *drop, const char *topic, uint64_t position)
{
    int order = strcmp(drop->topic, topic);
    return order < 0 || (order == 0 && drop->facts.range.end <= position);
}

static size_t place_of(const struct drops *drops, const char *topic, uint64_t position)
{
    return vector_search(&drops->ranges, drop, is_before(drop, topic, position));
}

const struct drop *drops_from(const struct drops *drops, const char *topic, uint64_t position)
{
    size_t at = place_of(drops, topic, position);
    bool found = at < drops->ranges.count && strcmp(drops->ranges.items[at].topic, topic) == 0;
    return found ? &drops->ranges.items[at] : NULL;
}

void drops_add(struct drops *drops, const char *topic, struct drop_facts facts)
{
    for (uint64_t first = facts.range.first, end = facts.range.end; first < end;) {
        const struct drop *next = drops_from(drops, topic, first);
        struct range known = next ? next->facts.range : (struct range){end, end};
        if (first < known.first) {
            size_t at = place_of(drops, topic, first);
            facts.range = (struct range){first, MIN(end, known.first)};
            vector_insert(&drops->ranges, at, (struct drop){copy_string(topic), facts});
            drops->bytes += drop_weight(topic);
        }
        first = known.end;
    }
}

void drops_forget_if(struct drops *drops,
                     bool (*is_spent)(const void *context, const struct drop_facts *facts),
                     const void *context)
{
    size_t kept = 0;
    vector_each (drop, &drops->ranges) {
        if (is_spent(context, &drop->facts)) {
            drops->bytes -= drop_weight(drop->topic);
            free(drop->topic);
        } else {
            drops->ranges.items[kept++] = *drop;
        }
    }
    drops->ranges.count = kept;
}

void drops_free(struct drops *drops)
{
    vector_each (drop, &drops->ranges)
        free(drop->topic);
    vector_free(&drops->ranges);
    drops->bytes = 0;
}
