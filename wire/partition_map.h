/* The Partition Map: how each Object Table is cut into ranges of names, and who serves each. It is
 * part of the layout, so every node and client has a copy that keeps itself fresh. */
#pragma once

#include "wire/batch.h"
#include "wire/message.h"

#define EVENTS_PREFIX "events/"
#define CHECKPOINTS_TOPIC "$checkpoints"
/* Stands for all tagged records of plain topics. It is not UTF-8, so it is no topic's name. */
#define TAGGED_FAMILY "\xff"

struct table_facts {
    const char *name;
    /* A name's changes are logged in the topic that is this and the name, and the notes that go
     * with them in the same after a "$". All of those make up the table's family. */
    const char *family;
    bool is_derived; /* From other topics' records. It logs nothing itself. */
};

extern const struct table_facts table_facts[TABLE_COUNT];

/* All zero when empty. A table has no partition until it is first needed. */
struct partition_map {
    VECTOR(struct partition_facts) partitions; /* By table, then name. */
    VECTOR(char *) lows;                       /* The first name of each. A table's first is "". */
    VECTOR(struct checkpoint_facts) checkpoints;
};

/* Names from `low` up to `high`, which is left out. An empty `high` is no limit. */
struct name_range {
    const char *low, *high;
};

static inline bool name_range_has(struct name_range range, const char *name)
{
    return strcmp(name, range.low) >= 0 && (!*range.high || strcmp(name, range.high) < 0);
}

/* These return NULL if there is none. */
struct partition_facts *map_route(const struct partition_map *map, uint32_t table,
                                  const char *name);
struct partition_facts *map_partition(const struct partition_map *map, uint64_t id);
struct checkpoint_facts *map_checkpoint(const struct partition_map *map, uint64_t id);
struct checkpoint_facts *map_open_checkpoint(const struct partition_map *map);

struct name_range map_names(const struct partition_map *map, const struct partition_facts *facts);
bool map_uses_checkpoint(const struct partition_map *map, uint64_t id);

static inline bool partition_is_on(const struct partition_facts *facts, uint32_t node)
{
    return facts->owner == node || facts->standby == node || facts->target == node;
}

bool map_is_well_formed(const struct msg_layout *layout);
void map_import(struct partition_map *map, const struct msg_layout *layout);
void map_free(struct partition_map *map);

/* The name that an owner's claim has. */
struct partition_claim {
    char text[sizeof "$partition/18446744073709551615"];
};

struct partition_claim partition_claim(uint64_t id);

/* Can a table have this name? `kind` is "store" or the like, for the message. */
bool table_takes_name(uint32_t table, const char *kind, const char *name, struct error *error);

/* The family that a topic's section belongs to, or NULL. */
const char *family_of(const char *topic, bool has_tags);
/* The name that a topic of a table which is not derived is for. */
const char *name_in_topic(const char *topic, const char *family);
