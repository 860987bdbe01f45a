/* All of a node's partitions share one key-value store. A key is its table's letter, a name, a NUL,
 * and what the table likes. So a range of names is a range of keys, and a split moves nothing. */
#pragma once

#include <endian.h>

#include "base/fields.h"
#include "base/limits.h"
#include "base/macros.h"
#include "wire/partition_map.h"

struct key {
    size_t size;
    uint8_t bytes[3 * (NAME_BYTES_MAX + 1)];
};

static inline struct slice key_slice(const struct key *key)
{
    return slice_borrow(key->bytes, key->size);
}

static inline void key_add(struct key *key, const void *data, size_t size)
{
    memcpy(key->bytes + key->size, data, size);
    key->size += size;
}

static inline void key_add_name(struct key *key, const char *name)
{
    key_add(key, name, strlen(name) + 1);
}

/* Big-endian, so that keys sort by it. */
static inline void key_add_number(struct key *key, uint64_t number)
{
    key_add(key, &(uint64_t){htobe64(number)}, sizeof number);
}

static inline uint64_t key_last_number(struct slice key)
{
    uint64_t number;
    memcpy(&number, key.data + key.size - sizeof number, sizeof number);
    return be64toh(number);
}

static inline uint8_t table_letter(uint32_t table)
{
    return (uint8_t)('a' + table);
}

/* Makes it what all of the name's keys start with. */
static inline void key_begin(struct key *key, uint32_t table, const char *name)
{
    key->bytes[0] = table_letter(table);
    key->size = 1;
    key_add_name(key, name);
}

/* Cuts it back to that, and adds a letter for the kind of key. Capitals are the layer's own. */
static inline void key_restart(struct key *key, char kind)
{
    key->size = strlen((const char *)key->bytes) + 1;
    key->bytes[key->size++] = (uint8_t)kind;
}

static inline int key_compare(struct slice a, struct slice b)
{
    int order = a.size > 0 && b.size > 0 ? memcmp(a.data, b.data, MIN(a.size, b.size)) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* The keys of a range of names lie from one of these strings up to the other. */
struct key_range {
    char low[NAME_BYTES_MAX + 2], high[NAME_BYTES_MAX + 2];
};

static inline struct key_range key_range_of(uint32_t table, struct name_range names)
{
    struct key_range range = {{(char)table_letter(table)},
                              {(char)table_letter(table + !*names.high)}};
    stpcpy(range.low + 1, names.low);
    stpcpy(range.high + 1, names.high);
    return range;
}

static inline struct slice bound_slice(const char *bound)
{
    return slice_borrow(bound, strlen(bound));
}

static inline bool key_range_has(const struct key_range *range, struct slice key)
{
    return key_compare(key, bound_slice(range->low)) >= 0 &&
           key_compare(key, bound_slice(range->high)) < 0;
}
