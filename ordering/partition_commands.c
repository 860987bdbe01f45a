/* Changes to the Partition Map. A change of a partition's owner or range retires its claim in the
 * same step, so the map and the fence can never disagree. */

#include "base/limits.h"
#include "base/memory.h"
#include "ordering/commands.h"
#include "wire/names.h"

static struct partition_map *map_of(struct catalogue *catalogue)
{
    return &catalogue->layout.map;
}

static void insert(struct partition_map *map, size_t at, struct partition_facts facts,
                   const char *low)
{
    vector_insert(&map->partitions, at, facts);
    vector_insert(&map->lows, at, copy_string(low));
}

/* One slot makes two partitions at most. */
static void renew(struct catalogue *catalogue, uint64_t slot, struct partition_facts *facts)
{
    retire_claim(catalogue, slot, partition_claim(facts->id).text);
    facts->id = 2 * slot;
    facts->version = slot;
}

/* Call before a reserved topic can get its first record. */
static void spare_reserved_topics(struct catalogue *catalogue, uint64_t slot)
{
    trims_spare_reserved(&catalogue->trims, (struct trim_point){catalogue->tail + 1, slot});
}

static bool create(struct catalogue *catalogue, uint64_t slot, uint32_t table)
{
    struct partition_map *map = map_of(catalogue);
    if (map_route(map, table, ""))
        return true;
    insert(map, vector_search(&map->partitions, facts, facts->table < table),
           (struct partition_facts){2 * slot, slot, 0, table, NO_NODE, NO_NODE, NO_NODE}, "");
    if (!table_facts[table].is_derived)
        spare_reserved_topics(catalogue, slot);
    return true;
}

static bool split(struct catalogue *catalogue, uint64_t slot, struct partition_facts *facts,
                  const char *name, struct error *error)
{
    struct partition_map *map = map_of(catalogue);
    if (!table_takes_name(facts->table, "name", name, error))
        return false;
    if (strcmp(map_names(map, facts).low, name) == 0)
        return FAIL(error, ERROR_CONFLICT, "a partition starts at \"%s\" already", name);
    if (map->partitions.count >= PARTITIONS_MAX)
        return FAIL(error, ERROR_INVALID, "the cluster is at its limit of %d partitions",
                    PARTITIONS_MAX);
    renew(catalogue, slot, facts);
    struct partition_facts upper = *facts;
    upper.id++;
    insert(map, (size_t)(facts - map->partitions.items) + 1, upper, name);
    return true;
}

static bool merge(struct catalogue *catalogue, uint64_t slot, struct partition_facts *upper,
                  struct error *error)
{
    struct partition_map *map = map_of(catalogue);
    size_t at = (size_t)(upper - map->partitions.items);
    if (!*map->lows.items[at])
        return FAIL(error, ERROR_CONFLICT, "that is the table's first partition: none is below it");
    struct partition_facts *lower = upper - 1;
    retire_claim(catalogue, slot, partition_claim(upper->id).text);
    renew(catalogue, slot, lower);
    if (lower->checkpoint != upper->checkpoint)
        lower->checkpoint = 0;
    free(map->lows.items[at]);
    vector_remove(&map->lows, at);
    vector_remove(&map->partitions, at);
    return true;
}

static bool move(const struct layout *layout, struct partition_facts *facts, uint32_t target,
                 struct error *error)
{
    if (target >= layout->nodes.count || !layout_can_store(layout, target) ||
        layout_node(layout, target)->health != HEALTH_UP)
        return FAIL(error, ERROR_INVALID,
                    "a partition can move only to a storage node that is up and has room");
    facts->target = target == facts->owner ? NO_NODE : target;
    return true;
}

static bool change_by_name(struct catalogue *catalogue, uint64_t slot,
                           const struct msg_partition *command, struct error *error)
{
    if (command->table >= TABLE_COUNT)
        return FAIL(error, ERROR_INVALID, "there is no such table");
    if (command->action == PARTITION_CREATE)
        return create(catalogue, slot, command->table);
    struct partition_facts *facts = map_route(map_of(catalogue), command->table, command->name);
    if (!facts)
        return FAIL(error, ERROR_INVALID, "the table has no partition yet");
    if (command->action == PARTITION_SPLIT)
        return split(catalogue, slot, facts, command->name, error);
    if (command->action == PARTITION_MERGE)
        return merge(catalogue, slot, facts, error);
    return move(&catalogue->layout, facts, command->target, error);
}

static struct partition_facts *find(struct catalogue *catalogue,
                                    const struct msg_partition *command, struct error *error)
{
    struct partition_facts *facts = map_partition(map_of(catalogue), command->id);
    if (facts && facts->version == command->version)
        return facts;
    error_set(error, ERROR_CONFLICT, "the partition has changed");
    return NULL;
}

static void grant(struct catalogue *catalogue, uint64_t slot, const char *claim, string_span topics)
{
    retire_claim(catalogue, slot, claim);
    registry_add_claim(&catalogue->registry, claim, slot, topics);
}

static bool take(struct catalogue *catalogue, uint64_t slot, const struct msg_partition *command,
                 struct error *error)
{
    const struct partition_facts *facts = find(catalogue, command, error);
    if (!facts || facts->owner != command->owner || table_facts[facts->table].is_derived)
        return FAIL(error, ERROR_CONFLICT, "the partition is not the node's to take");
    char *notes = format_string("$%s", table_facts[facts->table].family);
    const char *topics[] = {notes + 1, notes};
    grant(catalogue, slot, partition_claim(facts->id).text, (string_span){topics, LENGTH(topics)});
    free(notes);
    return true;
}

/* A node may have been removed since the manager looked. */
static uint32_t if_member(const struct layout *layout, uint32_t node)
{
    return node < layout->nodes.count && layout_node(layout, node)->standing != NODE_REMOVED
               ? node
               : NO_NODE;
}

static bool assign(struct catalogue *catalogue, uint64_t slot, const struct msg_partition *command,
                   struct error *error)
{
    struct partition_facts *facts = find(catalogue, command, error);
    if (!facts)
        return false;
    /* A user's move leaves the version alone, and must not be undone by an older plan. */
    if (facts->target != command->old_target)
        return FAIL(error, ERROR_CONFLICT, "the partition has been given another target");
    if (facts->owner != command->owner) {
        retire_claim(catalogue, slot, partition_claim(facts->id).text);
        facts->version = slot;
    }
    facts->owner = if_member(&catalogue->layout, command->owner);
    facts->standby = if_member(&catalogue->layout, command->standby);
    facts->target = if_member(&catalogue->layout, command->target);
    return true;
}

static void close_checkpoint(struct catalogue *catalogue, uint64_t slot,
                             struct checkpoint_facts *open)
{
    retire_claim(catalogue, slot, CHECKPOINTS_TOPIC);
    open->range.end = catalogue->tail + 1;
}

/* One is written at a time, so that each has a range of positions to itself. */
static bool begin_checkpoint(struct catalogue *catalogue, uint64_t slot, uint32_t writer,
                             struct error *error)
{
    static const char *const topics[] = {CHECKPOINTS_TOPIC};
    struct partition_map *map = map_of(catalogue);
    if (map_open_checkpoint(map) || map->checkpoints.count >= 2 * PARTITIONS_MAX ||
        writer >= catalogue->layout.nodes.count)
        return FAIL(error, ERROR_CONFLICT, "other checkpoints are in the way");
    spare_reserved_topics(catalogue, slot);
    grant(catalogue, slot, CHECKPOINTS_TOPIC, (string_span){topics, 1});
    vector_push(&map->checkpoints,
                (struct checkpoint_facts){slot, {catalogue->tail + 1}, .writer = writer});
    return true;
}

static bool end_checkpoint(struct catalogue *catalogue, uint64_t slot,
                           const struct msg_partition *command, struct error *error)
{
    struct checkpoint_facts *open = map_open_checkpoint(map_of(catalogue));
    const struct checkpoint_facts *written = command->checkpoint.items;
    if (!open || command->checkpoint.count != 1 || open->id != written->id)
        return FAIL(error, ERROR_CONFLICT, "the checkpoint has been abandoned");
    *open = (struct checkpoint_facts){open->id,          open->range,    written->records,
                                      written->position, written->bytes, open->writer};
    close_checkpoint(catalogue, slot, open);
    struct partition_facts *facts = map_partition(map_of(catalogue), command->id);
    if (facts)
        facts->checkpoint = open->id;
    return true;
}

static bool discard_checkpoint(struct catalogue *catalogue, uint64_t slot, uint64_t id,
                               struct error *error)
{
    struct partition_map *map = map_of(catalogue);
    const struct checkpoint_facts *checkpoint = map_checkpoint(map, id);
    if (!checkpoint || !checkpoint->range.end || map_uses_checkpoint(map, id))
        return FAIL(error, ERROR_CONFLICT, "the checkpoint is in use");
    struct msg_topic drop = {.topic = CHECKPOINTS_TOPIC, .ranges = {&checkpoint->range, 1}};
    if (checkpoint->range.first < checkpoint->range.end &&
        !apply_drop(catalogue, slot, &drop, error))
        return false;
    catalogue->archive.facts.version = slot;
    size_t at = (size_t)(checkpoint - map->checkpoints.items);
    vector_remove(&map->checkpoints, at);
    return true;
}

static bool change_map(struct catalogue *catalogue, uint64_t slot,
                       const struct msg_partition *command, struct error *error)
{
    switch (command->action) {
    case PARTITION_BEGIN_CHECKPOINT:
        return begin_checkpoint(catalogue, slot, command->owner, error);
    case PARTITION_END_CHECKPOINT:
        return end_checkpoint(catalogue, slot, command, error);
    case PARTITION_ASSIGN:
        return assign(catalogue, slot, command, error);
    case PARTITION_DISCARD_CHECKPOINT:
        return discard_checkpoint(catalogue, slot, command->id, error);
    default:
        return change_by_name(catalogue, slot, command, error);
    }
}

bool apply_partition(struct catalogue *catalogue, uint64_t slot,
                     const struct msg_partition *command, struct error *error)
{
    if (command->action == PARTITION_TAKE)
        return take(catalogue, slot, command, error);
    if (!change_map(catalogue, slot, command, error))
        return false;
    catalogue->version = catalogue->layout.version = slot;
    return true;
}
