#include "storage_server/index.h"

#include <endian.h>

#include "base/check.h"
#include "runtime/journal.h"

enum { BY_POSITION = 'p', BY_TOPIC = 't', BY_BUCKET = 'b' };

/* Big-endian, so that keys sort by their numbers. */
struct __attribute__((packed)) key {
    char kind;
    uint32_t shard;
    uint64_t name, last_position;
};

static const char mark_key[] = "m";

static struct key make_key(char kind, uint32_t shard, uint64_t name, uint64_t last_position)
{
    return (struct key){kind, htobe32(shard), name, htobe64(last_position)};
}

static struct slice key_bytes(const struct key *key)
{
    return slice_borrow(key, sizeof *key);
}

static uint64_t bucket_of(uint64_t topic)
{
    return topic >> (64 - TOPIC_BUCKET_BITS);
}

/* With no room for a value, it removes the key. */
static void write_key(struct kv *kv, char kind, uint64_t name, const struct entry *entry,
                      const uint64_t *topics, size_t topic_count, byte_vector *value)
{
    struct key key = make_key(kind, entry->run.shard, name, run_end(&entry->run) - 1);
    if (!value) {
        kv->remove(kv, key_bytes(&key));
        return;
    }
    value->count = 0;
    append_bytes(value, entry, sizeof *entry);
    append_bytes(value, topics, topic_count * sizeof *topics);
    kv->put(kv, key_bytes(&key), slice_borrow(value->items, value->count));
}

static void write_position_key(struct kv *kv, const struct entry *entry, byte_vector *value)
{
    write_key(kv, BY_POSITION, 0, entry, (const uint64_t *)(entry + 1), entry->topic_count, value);
}

static void write_topic_keys(struct kv *kv, const struct entry *entry, byte_vector *value)
{
    const uint64_t *topics = (const uint64_t *)(entry + 1);
    size_t count = entry->topic_count;
    bool by_bucket = count > TOPIC_BUCKETS;

    for (uint64_t bucket = 0; count == 0 && bucket < TOPIC_BUCKETS; bucket++)
        write_key(kv, BY_BUCKET, bucket, entry, topics, 0, value);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (by_bucket && end < count && bucket_of(topics[end]) == bucket_of(topics[first]))
            end++;
        write_key(kv, by_bucket ? BY_BUCKET : BY_TOPIC,
                  by_bucket ? bucket_of(topics[first]) : topics[first], entry, topics + first,
                  end - first, value);
    }
}

/* Keys that follow one another are far cheaper to insert, so each kind goes together. */
void index_add(struct kv *kv, const struct entry *const *entries, size_t count)
{
    byte_vector value = {0};
    for (size_t i = 0; i < count; i++)
        write_position_key(kv, entries[i], &value);
    for (size_t i = 0; i < count; i++)
        write_topic_keys(kv, entries[i], &value);
    vector_free(&value);
}

bool index_purge(struct kv *kv, uint32_t shard, const struct file_use *use, struct error *error)
{
    struct index_cursor cursor = index_open(kv, shard, NULL);
    struct entry entry;
    for (uint64_t position = use->first;
         position < use->end && index_find(&cursor, position, &entry);
         position = run_end(&entry.run)) {
        if (location_file(entry.location) != use->file)
            continue;
        struct slice aligned =
            slice_keep(slice_borrow(cursor.exact.value.data, cursor.exact.value.size));
        write_position_key(kv, (const struct entry *)aligned.data, NULL);
        write_topic_keys(kv, (const struct entry *)aligned.data, NULL);
        slice_release(&aligned);
    }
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

static struct index_list open_list(struct kv *kv, char kind, uint32_t shard, uint64_t name)
{
    struct key limit = make_key(kind, shard, name, UINT64_MAX);
    return (struct index_list){
        .kind = kind, .name = name, .cursor = kv->open_cursor(kv, key_bytes(&limit))};
}

struct index_cursor index_open(struct kv *kv, uint32_t shard, const uint64_t *topic)
{
    if (!topic)
        return (struct index_cursor){kv, shard, open_list(kv, BY_POSITION, shard, 0)};
    return (struct index_cursor){kv, shard, open_list(kv, BY_TOPIC, shard, *topic),
                                 open_list(kv, BY_BUCKET, shard, bucket_of(*topic))};
}

static void move_to(const struct index_cursor *cursor, struct index_list *list, uint64_t position)
{
    uint64_t end = list->has_entry ? run_end(&list->entry.run) : UINT64_MAX;
    if (list->from > 0 && list->from <= position && position < end)
        return;
    struct key key = make_key(list->kind, cursor->shard, list->name, position);
    list->from = position;
    list->has_entry = position == end
                          ? cursor->kv->next(list->cursor, &list->value)
                          : cursor->kv->seek(list->cursor, key_bytes(&key), &list->value);
    if (!list->has_entry)
        return;
    CHECK(list->value.size >= sizeof list->entry);
    memcpy(&list->entry, list->value.data, sizeof list->entry);
}

static bool lists_topic(struct slice value, uint64_t topic)
{
    for (size_t at = sizeof(struct entry); at + sizeof topic <= value.size; at += sizeof topic)
        if (memcmp(value.data + at, &topic, sizeof topic) == 0)
            return true;
    return value.size == sizeof(struct entry);
}

bool index_find(struct index_cursor *cursor, uint64_t position, struct entry *entry)
{
    struct index_list *exact = &cursor->exact, *bucket = &cursor->bucket;
    move_to(cursor, exact, position);
    uint64_t exact_position = exact->has_entry ? exact->entry.run.position : UINT64_MAX;
    for (; bucket->cursor; position = run_end(&bucket->entry.run)) {
        move_to(cursor, bucket, position);
        if (!bucket->has_entry || bucket->entry.run.position > exact_position)
            break;
        if (lists_topic(bucket->value, exact->name)) {
            *entry = bucket->entry;
            return true;
        }
    }
    *entry = exact->entry;
    return exact->has_entry;
}

bool index_close(struct index_cursor *cursor, struct error *error)
{
    bool ok = !cursor->bucket.cursor || cursor->kv->close_cursor(cursor->bucket.cursor, error);
    return cursor->kv->close_cursor(cursor->exact.cursor, error) && ok;
}
