#include "wire/partition_map.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/limits.h"
#include "base/memory.h"
#include "wire/layout.h"
#include "wire/names.h"

const struct table_facts table_facts[TABLE_COUNT] = {
    [TABLE_EVENTS] = {"events", EVENTS_PREFIX},
    [TABLE_TAGS] = {"tags", TAGGED_FAMILY, .is_derived = true},
};

static const char *low_of(const struct partition_map *map, const struct partition_facts *facts)
{
    return map->lows.items[facts - map->partitions.items];
}

struct partition_facts *map_route(const struct partition_map *map, uint32_t table, const char *name)
{
    size_t end = vector_search(
        &map->partitions, facts,
        facts->table < table || (facts->table == table && strcmp(low_of(map, facts), name) <= 0));
    bool found = end > 0 && map->partitions.items[end - 1].table == table;
    return found ? &map->partitions.items[end - 1] : NULL;
}

struct partition_facts *map_partition(const struct partition_map *map, uint64_t id)
{
    vector_each (facts, &map->partitions)
        if (facts->id == id)
            return facts;
    return NULL;
}

struct checkpoint_facts *map_checkpoint(const struct partition_map *map, uint64_t id)
{
    vector_each (checkpoint, &map->checkpoints)
        if (checkpoint->id == id)
            return checkpoint;
    return NULL;
}

struct checkpoint_facts *map_open_checkpoint(const struct partition_map *map)
{
    bool is_open = map->checkpoints.count > 0 && vector_last(&map->checkpoints).range.end == 0;
    return is_open ? &vector_last(&map->checkpoints) : NULL;
}

struct name_range map_names(const struct partition_map *map, const struct partition_facts *facts)
{
    bool is_last = facts == &vector_last(&map->partitions);
    return (struct name_range){low_of(map, facts), is_last ? "" : low_of(map, facts + 1)};
}

bool map_uses_checkpoint(const struct partition_map *map, uint64_t id)
{
    vector_each (facts, &map->partitions)
        if (facts->checkpoint == id)
            return true;
    return false;
}

static bool follows_the_last(const struct msg_layout *layout, size_t at)
{
    const struct partition_facts *facts = &layout->partitions.items[at];
    const char *const *low = &layout->lows.items[at];
    if (at == 0 || facts[-1].table < facts->table)
        return **low == '\0';
    return facts[-1].table == facts->table && strcmp(low[-1], *low) < 0;
}

bool map_is_well_formed(const struct msg_layout *layout)
{
    bool ok = layout->lows.count == layout->partitions.count;
    for (size_t at = 0; ok && at < layout->partitions.count; at++) {
        const struct partition_facts *facts = &layout->partitions.items[at];
        const uint32_t nodes[] = {facts->owner, facts->standby, facts->target};
        ok = facts->table < TABLE_COUNT && follows_the_last(layout, at) &&
             strlen(layout->lows.items[at]) <= NAME_BYTES_MAX;
        for (size_t i = 0; i < LENGTH(nodes); i++)
            ok &= nodes[i] == NO_NODE || nodes[i] < layout->nodes.count;
    }
    vector_each (checkpoint, &layout->checkpoints)
        ok &= checkpoint->writer < layout->nodes.count;
    return ok;
}

void map_import(struct partition_map *map, const struct msg_layout *layout)
{
    for (size_t at = 0; at < layout->partitions.count; at++) {
        vector_push(&map->partitions, layout->partitions.items[at]);
        vector_push(&map->lows, copy_string(layout->lows.items[at]));
    }
    vector_each (checkpoint, &layout->checkpoints)
        vector_push(&map->checkpoints, *checkpoint);
}

void map_free(struct partition_map *map)
{
    vector_each (low, &map->lows)
        free(*low);
    vector_free(&map->lows);
    vector_free(&map->partitions);
    vector_free(&map->checkpoints);
}

struct partition_claim partition_claim(uint64_t id)
{
    struct partition_claim claim;
    snprintf(claim.text, sizeof claim.text, "$partition/%" PRIu64, id);
    return claim;
}

bool table_takes_name(uint32_t table, const char *kind, const char *name, struct error *error)
{
    const struct table_facts *facts = &table_facts[table];
    size_t limit = NAME_BYTES_MAX - (facts->is_derived ? 0 : strlen("$") + strlen(facts->family));
    if (name && strlen(name) > limit)
        return FAIL(error, ERROR_INVALID, "a %s of %zu bytes is over the limit of %zu bytes", kind,
                    strlen(name), limit);
    return name_is_valid(kind, name, error);
}

const char *family_of(const char *topic, bool has_tags)
{
    if (!topic_is_reserved(topic))
        return has_tags ? TAGGED_FAMILY : NULL;
    for (const struct table_facts *table = table_facts; table < table_facts + TABLE_COUNT; table++)
        if (strncmp(topic + topic_is_system(topic), table->family, strlen(table->family)) == 0)
            return table->family;
    return NULL;
}

const char *name_in_topic(const char *topic, const char *family)
{
    return topic + topic_is_system(topic) + strlen(family);
}
