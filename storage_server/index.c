#include "storage_server/index.h"

#include <endian.h>

#include "base/check.h"
#include "runtime/journal.h"

/* Big-endian, so that keys sort by their numbers. */
struct __attribute__((packed)) key {
    char kind;
    uint32_t shard;
    uint64_t topic, last_position;
};

static const char mark_key[] = "m";

static struct key make_key(uint32_t shard, const uint64_t *topic, uint64_t last_position)
{
    return (struct key){topic ? 't' : 'p', htobe32(shard), topic ? *topic : 0,
                        htobe64(last_position)};
}

static struct slice key_bytes(const struct key *key)
{
    return slice_borrow(key, sizeof *key);
}

static struct key entry_key(const struct entry *entry, const uint64_t *topic)
{
    return make_key(entry->run.shard, topic, run_end(&entry->run) - 1);
}

void index_add(struct kv *kv, const struct entry *entry)
{
    const uint64_t *topics = (const uint64_t *)(entry + 1);
    struct key key = entry_key(entry, NULL);
    kv->put(kv, key_bytes(&key),
            slice_borrow(entry, sizeof *entry + entry->topic_count * sizeof *topics));
    for (size_t i = 0; i < entry->topic_count; i++) {
        key = entry_key(entry, &topics[i]);
        kv->put(kv, key_bytes(&key), slice_borrow(entry, sizeof *entry));
    }
}

static void remove_entry(struct kv *kv, const struct entry *entry, struct slice value)
{
    struct key key = entry_key(entry, NULL);
    kv->remove(kv, key_bytes(&key));
    for (size_t at = sizeof *entry; at + sizeof(uint64_t) <= value.size; at += sizeof(uint64_t)) {
        uint64_t topic;
        memcpy(&topic, value.data + at, sizeof topic);
        key = entry_key(entry, &topic);
        kv->remove(kv, key_bytes(&key));
    }
}

bool index_purge(struct kv *kv, uint32_t shard, const struct file_use *use, struct error *error)
{
    struct index_cursor cursor = index_open(kv, shard, NULL);
    struct entry entry;
    for (uint64_t position = use->first;
         position < use->end && index_find(&cursor, position, &entry);
         position = run_end(&entry.run))
        if (location_file(entry.location) == use->file)
            remove_entry(kv, &entry, cursor.value);
    return index_close(&cursor, error);
}

void index_set_mark(struct kv *kv, uint64_t location)
{
    kv->put(kv, slice_borrow(mark_key, 1), slice_borrow(&location, sizeof location));
}

bool index_get_mark(struct kv *kv, uint64_t *location, struct error *error)
{
    struct kv_cursor *cursor = kv->open_cursor(kv, slice_borrow(mark_key, 2));
    struct slice value;
    *location = 0;
    if (kv->seek(cursor, slice_borrow(mark_key, 1), &value) && value.size == sizeof *location)
        memcpy(location, value.data, sizeof *location);
    return kv->close_cursor(cursor, error);
}

struct index_cursor index_open(struct kv *kv, uint32_t shard, const uint64_t *topic)
{
    struct key limit = make_key(shard, topic, UINT64_MAX);
    return (struct index_cursor){
        .kv = kv, .cursor = kv->open_cursor(kv, key_bytes(&limit)), .shard = shard, .topic = topic};
}

bool index_find(struct index_cursor *cursor, uint64_t position, struct entry *entry)
{
    struct key key = make_key(cursor->shard, cursor->topic, position);
    bool found = position == cursor->end
                     ? cursor->kv->next(cursor->cursor, &cursor->value)
                     : cursor->kv->seek(cursor->cursor, key_bytes(&key), &cursor->value);
    cursor->end = 0;
    if (!found)
        return false;
    CHECK(cursor->value.size >= sizeof *entry);
    memcpy(entry, cursor->value.data, sizeof *entry);
    cursor->end = run_end(&entry->run);
    return true;
}

bool index_close(struct index_cursor *cursor, struct error *error)
{
    return cursor->kv->close_cursor(cursor->cursor, error);
}
