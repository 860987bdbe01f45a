#include "ordering/retention.h"

#include "base/clock.h"
#include "base/memory.h"

#define FINEST ((int64_t)(100 * MILLISECOND))

enum { PARTS_OF_AN_AGE = 32, THIN_EVERY = 64 };

static size_t place_of(const struct retention *retention, const char *topic)
{
    return vector_search(&retention->rules, rule, strcmp(rule->topic, topic) < 0);
}

static struct rule *find(const struct retention *retention, const char *topic)
{
    size_t at = place_of(retention, topic);
    bool found =
        at < retention->rules.count && strcmp(retention->rules.items[at].topic, topic) == 0;
    return found ? &retention->rules.items[at] : NULL;
}

struct limits retention_of(const struct retention *retention, const char *topic)
{
    const struct rule *rule = find(retention, topic);
    return rule ? rule->limits : (struct limits){0};
}

void retention_set(struct retention *retention, const char *topic, struct limits limits)
{
    size_t at = place_of(retention, topic);
    if (find(retention, topic)) {
        free(retention->rules.items[at].topic);
        vector_remove(&retention->rules, at);
    }
    if (limits.age || limits.bytes)
        vector_insert(&retention->rules, at, (struct rule){copy_string(topic), limits});
}

void retention_clear_rules(struct retention *retention)
{
    vector_each (rule, &retention->rules)
        free(rule->topic);
    vector_free(&retention->rules);
}

/* A mark can go if its neighbours are close for their age. */
static void thin(struct retention *retention)
{
    struct time_mark *marks = retention->timeline.items;
    size_t last = retention->timeline.count - 1, kept = 1;
    for (size_t i = 1; i < last; i++)
        if (marks[i + 1].time - marks[kept - 1].time >
            (marks[last].time - marks[i + 1].time) / PARTS_OF_AN_AGE)
            marks[kept++] = marks[i];
    marks[kept] = marks[last];
    retention->timeline.count = kept + 1;
}

void timeline_note(struct retention *retention, struct time_mark mark)
{
    size_t count = retention->timeline.count;
    if (count >= 2 && mark.time - retention->timeline.items[count - 2].time <= FINEST) {
        vector_last(&retention->timeline) = mark;
        return;
    }
    vector_push(&retention->timeline, mark);
    if (retention->timeline.count % THIN_EVERY == 0)
        thin(retention);
}

uint64_t timeline_position(const struct retention *retention, int64_t time)
{
    size_t at = vector_search(&retention->timeline, mark, mark->time <= time);
    return at > 0 ? retention->timeline.items[at - 1].end : 1;
}

void retention_free(struct retention *retention)
{
    retention_clear_rules(retention);
    vector_free(&retention->timeline);
}
