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

const struct drop *drops_from(const struct drops *drops, const char *topic, uint64_t position)
{
    size_t at = vector_search(&drops->ranges, drop, is_before(drop, topic, position));
    bool found = at < drops->ranges.count && strcmp(drops->ranges.items[at].topic, topic) == 0;
    return found ? &drops->ranges.items[at] : NULL;
}

static int compare_drops(const void *left, const void *right)
{
    const struct drop *a = left, *b = right;
    int order = strcmp(a->topic, b->topic);
    return order ? order
                 : (a->facts.range.first > b->facts.range.first) -
                       (a->facts.range.first < b->facts.range.first);
}

/* False if it is apart from the last of them. One that adds nothing leaves that as it is. */
static bool absorb(struct drops *drops, const struct drop *drop)
{
    struct drop *last = drops->ranges.count > 0 ? &vector_last(&drops->ranges) : NULL;
    if (!last || !ranges_overlap(last->facts.range, drop->facts.range) ||
        strcmp(last->topic, drop->topic) != 0)
        return false;
    struct range both = {MIN(last->facts.range.first, drop->facts.range.first),
                         MAX(last->facts.range.end, drop->facts.range.end)};
    if (memcmp(&both, &last->facts.range, sizeof both) != 0)
        last->facts = (struct drop_facts){both, MAX(last->facts.version, drop->facts.version)};
    return true;
}

static void move_first(struct drops *to, struct drops *from, size_t count)
{
    if (count == 0)
        return;
    vector_append(&to->ranges, from->ranges.items, count);
    from->ranges.items += count;
    from->ranges.count -= count;
}

/* In one pass, as a command may have thousands and the table a hundred thousand. */
void drops_add(struct drops *drops, struct drop *fresh, size_t count)
{
    if (count == 0)
        return;
    qsort(fresh, count, sizeof *fresh, compare_drops);
    struct drops old = *drops;
    *drops = (struct drops){.bytes = old.bytes};
    vector_reserve(&drops->ranges, old.ranges.count + count);
    for (const struct drop *drop = fresh; drop < fresh + count; drop++) {
        move_first(drops, &old, vector_search(&old.ranges, other, compare_drops(other, drop) <= 0));
        if (!absorb(drops, drop)) {
            vector_push(&drops->ranges, (struct drop){copy_string(drop->topic), drop->facts});
            drops->bytes += drop_weight(drop->topic);
        }
        for (; old.ranges.count > 0 && absorb(drops, old.ranges.items); vector_shift(&old.ranges)) {
            free(old.ranges.items[0].topic);
            drops->bytes -= drop_weight(drop->topic);
        }
    }
    move_first(drops, &old, old.ranges.count);
    vector_free(&old.ranges);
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
