#include "storage_server/index.h"

#include <endian.h>

#include "base/check.h"
#include "runtime/journal.h"

enum { BY_POSITION = 'p', BY_TOPIC = 't', BY_BUCKET = 'b' };
enum { COUNT_BYTES = sizeof(uint64_t) };
/* A topic, its table's notes, and their family. */
enum { GROUP_TOPICS_MAX = 3 };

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
static void write_key(struct kv *kv, char kind, uint64_t name, const struct index_group *group,
                      const uint64_t *topics, size_t topic_count, byte_vector *value)
{
    const struct run *last = &group->entries[group->count - 1]->run;
    struct key key = make_key(kind, last->shard, name, run_end(last) - 1);
    if (!value) {
        kv->remove(kv, key_bytes(&key));
        return;
    }
    value->count = 0;
    append_bytes(value, &(uint64_t){group->count}, COUNT_BYTES);
    for (size_t i = 0; i < group->count; i++)
        append_bytes(value, group->entries[i], sizeof(struct entry));
    append_bytes(value, topics, topic_count * sizeof *topics);
    kv->put(kv, key_bytes(&key), slice_borrow(value->items, value->count));
}

static const uint64_t *topics_of(const struct entry *entry)
{
    return (const uint64_t *)(entry + 1);
}

bool index_can_group(const struct entry *first, const struct entry *second)
{
    return first->topic_count > 0 && first->topic_count <= GROUP_TOPICS_MAX &&
           first->topic_count == second->topic_count &&
           memcmp(topics_of(first), topics_of(second), first->topic_count * sizeof(uint64_t)) ==
               0 &&
           run_end(&first->run) == second->run.position &&
           location_file(first->location) == location_file(second->location);
}

static void write_position_key(struct kv *kv, const struct index_group *group, byte_vector *value)
{
    const struct entry *entry = group->entries[0];
    write_key(kv, BY_POSITION, 0, group, topics_of(entry), entry->topic_count, value);
}

static void write_topic_keys(struct kv *kv, const struct index_group *group, byte_vector *value)
{
    const uint64_t *topics = topics_of(group->entries[0]);
    size_t count = group->entries[0]->topic_count;
    bool by_bucket = count > TOPIC_BUCKETS;

    for (uint64_t bucket = 0; count == 0 && bucket < TOPIC_BUCKETS; bucket++)
        write_key(kv, BY_BUCKET, bucket, group, topics, 0, value);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (by_bucket && end < count && bucket_of(topics[end]) == bucket_of(topics[first]))
            end++;
        write_key(kv, by_bucket ? BY_BUCKET : BY_TOPIC,
                  by_bucket ? bucket_of(topics[first]) : topics[first], group, topics + first,
                  end - first, value);
    }
}

/* Keys that follow one another are far cheaper to insert, so each kind goes together. */
void index_add(struct kv *kv, const struct index_group *groups, size_t count)
{
    byte_vector value = {0};
    for (size_t i = 0; i < count; i++)
        write_position_key(kv, &groups[i], &value);
    for (size_t i = 0; i < count; i++)
        write_topic_keys(kv, &groups[i], &value);
    vector_free(&value);
}

static size_t entry_count(struct slice value)
{
    uint64_t count = 0;
    CHECK(value.size >= COUNT_BYTES);
    memcpy(&count, value.data, sizeof count);
    CHECK(count > 0 && count <= (value.size - COUNT_BYTES) / sizeof(struct entry));
    return count;
}

static size_t entry_offset(size_t index)
{
    return COUNT_BYTES + index * sizeof(struct entry);
}

/* A group's last entry, which the fingerprints follow, gives all its keys. Returns its end. */
static uint64_t remove_group(struct kv *kv, struct slice value)
{
    size_t offset = entry_offset(entry_count(value) - 1);
    struct slice aligned = slice_keep(slice_borrow(value.data + offset, value.size - offset));
    const struct entry *last = (const struct entry *)aligned.data;
    uint64_t end = run_end(&last->run);
    write_position_key(kv, &(struct index_group){&last, 1}, NULL);
    write_topic_keys(kv, &(struct index_group){&last, 1}, NULL);
    slice_release(&aligned);
    return end;
}

bool index_purge(struct kv *kv, uint32_t shard, const struct file_use *use, struct error *error)
{
    struct index_cursor cursor = index_open(kv, shard, NULL);
    struct entry entry;
    for (uint64_t position = use->first;
         position < use->end && index_find(&cursor, position, &entry);)
        position = location_file(entry.location) == use->file ? remove_group(kv, cursor.exact.value)
                                                              : run_end(&entry.run);
    return index_close(&cursor, error);
}

bool index_cut_back(struct kv *kv, uint64_t (*end_of)(void *context, uint32_t shard), void *context,
                    struct error *error)
{
    struct kv_cursor *cursor = kv->open_cursor(kv, slice_borrow(&(char){BY_POSITION + 1}, 1));
    bool has_removed = false;
    struct slice value;
    for (struct key key = make_key(BY_POSITION, 0, 0, 0);
         kv->seek(cursor, key_bytes(&key), &value);) {
        struct entry last;
        memcpy(&last, value.data + entry_offset(entry_count(value) - 1), sizeof last);
        uint64_t position = end_of(context, last.run.shard);
        if (run_end(&last.run) > position) {
            position = remove_group(kv, value);
            has_removed = true;
        }
        key = make_key(BY_POSITION, last.run.shard, 0, position);
    }
    return kv->close_cursor(cursor, error) &&
           (!has_removed || (kv->commit(kv, error) && kv->flush(kv, error)));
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

/* Moves on within the value, to the first entry that reaches the position, if it has one. */
static bool scan_value(struct index_list *list, uint64_t position)
{
    for (size_t count = entry_count(list->value); list->at < count; list->at++) {
        memcpy(&list->entry, list->value.data + entry_offset(list->at), sizeof list->entry);
        if (run_end(&list->entry.run) > position)
            return true;
    }
    return false;
}

static void move_to(const struct index_cursor *cursor, struct index_list *list, uint64_t position)
{
    bool is_ahead = list->from > 0 && list->from <= position;
    list->from = position;
    if (is_ahead && (!list->has_entry || scan_value(list, position)))
        return;
    struct key key = make_key(list->kind, cursor->shard, list->name, position);
    list->at = 0;
    list->has_entry = (is_ahead && position == run_end(&list->entry.run)
                           ? cursor->kv->next(list->cursor, &list->value)
                           : cursor->kv->seek(list->cursor, key_bytes(&key), &list->value)) &&
                      scan_value(list, position);
}

static bool lists_topic(struct slice value, uint64_t topic)
{
    for (size_t at = entry_offset(1); at + sizeof topic <= value.size; at += sizeof topic)
        if (memcmp(value.data + at, &topic, sizeof topic) == 0)
            return true;
    return value.size == entry_offset(1);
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
