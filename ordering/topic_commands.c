/* Retention, snapshots, drops and the deletion of topics. */
#include <inttypes.h>

#include "ordering/commands.h"
#include "wire/names.h"

/* A rule never passes a hold: it waits. */
static uint64_t short_of_holds(const struct catalogue *catalogue, const char *topic,
                               uint64_t before)
{
    if (before <= trims_first(&catalogue->trims, topic))
        return 1;
    const struct bookmark *hold = registry_lowest_hold(&catalogue->registry, topic);
    return hold ? MIN(before, hold->facts.position) : before;
}

static uint64_t expired_before(const struct catalogue *catalogue, const struct rule *rule,
                               int64_t time)
{
    if (rule->limits.age == 0 || time <= 0 || rule->limits.age > (uint64_t)time)
        return 1;
    return short_of_holds(
        catalogue, rule->topic,
        timeline_position(&catalogue->archive.retention, time - (int64_t)rule->limits.age));
}

bool catalogue_has_expired(const struct catalogue *catalogue, int64_t time)
{
    vector_each (rule, &catalogue->archive.retention.rules)
        if (expired_before(catalogue, rule, time) > trims_first(&catalogue->trims, rule->topic))
            return true;
    return false;
}

bool apply_tick(struct catalogue *catalogue, uint64_t slot, int64_t time)
{
    struct error ignored;
    catalogue->archive.facts.ticked_at = time;
    vector_each (rule, &catalogue->archive.retention.rules)
        (void)apply_trim(catalogue, slot,
                         &(struct msg_trim){rule->topic, expired_before(catalogue, rule, time)},
                         &ignored);
    return true;
}

/* Without a rule a topic's drops are not noted, so a new one counts as a drop. */
static bool retain(struct catalogue *catalogue, uint64_t slot, const struct msg_topic *command,
                   struct error *error)
{
    struct retention *retention = &catalogue->archive.retention;
    struct limits old = retention_of(retention, command->topic);
    struct limits limits = {command->age == LIMIT_UNCHANGED ? old.age : command->age,
                            command->bytes == LIMIT_UNCHANGED ? old.bytes : command->bytes, slot};
    bool is_new = !old.age && !old.bytes && (limits.age || limits.bytes);
    if (is_new && retention->rules.count >= RULES_MAX)
        return FAIL(error, ERROR_INVALID, "at most %d topics can have a retention rule", RULES_MAX);
    if (is_new && !trims_have_room(&catalogue->trims, command->topic, error))
        return false;
    if (retention->rules.count == 0)
        catalogue->archive.facts.ticked_at = 0;
    retention_set(retention, command->topic, limits);
    return true;
}

static bool find_stream(const struct streams *streams, const char *name, struct range *pointers,
                        struct error *error)
{
    *pointers = streams_find(streams, name);
    return pointers->first < pointers->end ||
           FAIL(error, ERROR_INVALID, "there is no snapshot \"%s\"", name);
}

static bool delete_topic(struct catalogue *catalogue, uint64_t slot, const char *topic,
                         struct error *error)
{
    struct range pointers;
    if (topic_is_snapshot(topic)
            ? !find_stream(&catalogue->trims.streams, topic, &pointers, error)
            : !apply_trim(catalogue, slot, &(struct msg_trim){topic, catalogue->tail + 1}, error))
        return false;
    streams_remove(&catalogue->trims.streams, topic);
    retention_set(&catalogue->archive.retention, topic, (struct limits){0});
    if (release_spent_shards(catalogue))
        catalogue->layout.version = slot;
    return true;
}

/* It points only at what is kept already, so no server can have let any of it go. */
static bool snapshot(struct catalogue *catalogue, const struct msg_topic *command,
                     struct error *error)
{
    struct streams *streams = &catalogue->trims.streams;
    struct range found = streams_find(streams, command->topic);
    if (found.first < found.end)
        return FAIL(error, ERROR_CONFLICT, "there is a snapshot \"%s\" already", command->topic);

    size_t count = streams->pointers.count;
    vector_each (source, &command->sources) {
        found = (struct range){0, 1};
        if (topic_is_snapshot(*source) && !find_stream(streams, *source, &found, error))
            return false;
        count += found.end - found.first;
    }
    if (count > POINTERS_MAX)
        return FAIL(error, ERROR_INVALID,
                    "the snapshots are at their limit of %d parts in all: delete some",
                    POINTERS_MAX);

    vector_each (source, &command->sources) {
        if (!topic_is_snapshot(*source))
            streams_add(
                streams, command->topic, *source,
                (struct range){trims_first(&catalogue->trims, *source), catalogue->tail + 1});
        for (found = streams_find(streams, *source); found.first < found.end; found.first++) {
            struct pointer pointer = streams->pointers.items[found.first];
            streams_add(streams, command->topic, pointer.topic, pointer.range);
        }
    }
    return true;
}

static bool may_drop(const struct catalogue *catalogue, const char *topic, struct range range,
                     struct error *error)
{
    if (range.end > catalogue->tail + 1)
        return FAIL(error, ERROR_INVALID,
                    "cannot drop position %" PRIu64 ": the last position is %" PRIu64,
                    range.end - 1, catalogue->tail);
    const struct pointer *pointer = streams_first_over(&catalogue->trims.streams, topic, range);
    if (pointer)
        return FAIL(error, ERROR_CONFLICT,
                    "cannot drop position %" PRIu64 ": the snapshot \"%s\" keeps it",
                    MAX(range.first, pointer->range.first), pointer->stream);
    return holds_allow(&catalogue->registry, "drop records before", topic, range.end, error);
}

bool apply_drop(struct catalogue *catalogue, uint64_t slot, const struct msg_topic *command,
                struct error *error)
{
    struct trims *trims = &catalogue->trims;
    vector_each (range, &command->ranges)
        if (!may_drop(catalogue, command->topic, *range, error))
            return false;
    if (trims->drops.bytes + command->ranges.count * drop_weight(command->topic) > DROPS_BYTES_MAX)
        return FAIL(error, ERROR_UNAVAILABLE,
                    "%zu dropped ranges wait to be archived or rewritten, which is the limit: try "
                    "again after `cutlog topic archive`",
                    trims->drops.ranges.count);
    uint64_t *dropped_to = &catalogue->archive.facts.dropped_to;
    VECTOR(struct drop) drops = {0};
    vector_each (range, &command->ranges) {
        if (!archive_is_empty(&catalogue->archive, *range))
            vector_push(&drops, (struct drop){(char *)command->topic, {*range, slot}});
        trims->highest = MAX(trims->highest, range->end);
        if (!topic_is_reserved(command->topic))
            *dropped_to = MAX(*dropped_to, range->end);
    }
    drops_add(&trims->drops, drops.items, drops.count);
    vector_free(&drops);

    struct limits limits = retention_of(&catalogue->archive.retention, command->topic);
    limits.dropped_at = slot;
    retention_set(&catalogue->archive.retention, command->topic, limits);
    return true;
}

static bool shrink(struct catalogue *catalogue, uint64_t slot, const struct msg_topic *command,
                   struct error *error)
{
    struct limits limits = retention_of(&catalogue->archive.retention, command->topic);
    if (limits.bytes == 0 || limits.bytes != command->bytes || limits.dropped_at > command->as_of)
        return FAIL(error, ERROR_CONFLICT, "the topic has changed since it was counted");
    uint64_t before = short_of_holds(catalogue, command->topic, command->before);
    return apply_trim(catalogue, slot, &(struct msg_trim){command->topic, before}, error);
}

bool apply_topic(struct catalogue *catalogue, uint64_t slot, const struct msg_topic *command,
                 struct error *error)
{
    struct archive_facts *facts = &catalogue->archive.facts;
    if (!topic_command_is_valid(command, error))
        return false;
    if (command->action == TOPIC_SHRINK)
        return shrink(catalogue, slot, command, error);

    bool ok = true;
    if (command->action == TOPIC_RETAIN)
        ok = retain(catalogue, slot, command, error);
    else if (command->action == TOPIC_DELETE)
        ok = delete_topic(catalogue, slot, command->topic, error);
    else if (command->action == TOPIC_SNAPSHOT)
        ok = snapshot(catalogue, command, error);
    else if (command->action == TOPIC_DROP)
        ok = apply_drop(catalogue, slot, command, error);
    else
        facts->wanted = catalogue->tail + 1;
    if (!ok)
        return false;
    if (command->action <= TOPIC_SNAPSHOT)
        facts->settings_version = slot;
    catalogue->version = facts->version = slot;
    return true;
}
