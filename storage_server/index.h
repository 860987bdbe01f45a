/* Where each ordered batch is, by position and by topic. Times never fall as positions rise, so
 * the first also answers by time. Everything here can be rebuilt from the journal.
 *
 *   'p' shard       0  last position -> entries, then the fingerprints of their topics
 *   't' shard   topic  last position -> entries, then that fingerprint
 *   'b' shard  bucket  last position -> an entry, then its fingerprints that are in the bucket
 *   'm'                              -> the journal location up to which the index is complete
 *
 * A value starts with the number of its entries, which is one unless they make a group.
 * A batch with more topics than there are buckets is filed by bucket, so that the cost of
 * indexing a batch is bounded. One whose topics are unknown, as it was damaged, has no fingerprints
 * and is in every bucket. These calls block, so only jobs and start-up make them. */
#pragma once

#include "runtime/kv.h"
#include "wire/message.h"

enum { TOPIC_BUCKET_BITS = 6, TOPIC_BUCKETS = 1 << TOPIC_BUCKET_BITS };

/* An ordered batch. */
struct entry {
    struct run run;
    uint64_t producer, sequence;
    uint64_t location;
    uint32_t size, topic_count;
};

static inline uint64_t run_end(const struct run *run)
{
    return run->position + run->count;
}

/* At most this many. */
static inline size_t index_key_count(const struct entry *entry)
{
    return 1 + (entry->topic_count < TOPIC_BUCKETS ? entry->topic_count : TOPIC_BUCKETS);
}

/* Batches that share their keys, as many producers' small ones otherwise cost more to index than to
 * store. A replay may group them differently. That hides none, if it can begin only between groups.
 * Each entry's fingerprints follow it in memory, ascending. */
struct index_group {
    const struct entry *const *entries;
    size_t count;
};

enum { INDEX_GROUP_MAX = 48 };

bool index_can_group(const struct entry *first, const struct entry *second);
void index_add(struct kv *kv, const struct index_group *groups, size_t count);

/* Removes the shard's entries in this range of positions whose batches are in `file`. */
bool index_purge(struct kv *kv, uint32_t shard, const struct file_use *use, struct error *error);

/* Durably removes each shard's entries from the position that `end_of` gives. */
bool index_cut_back(struct kv *kv, uint64_t (*end_of)(void *context, uint32_t shard), void *context,
                    struct error *error);

void index_set_mark(struct kv *kv, uint64_t location);
bool index_get_mark(struct kv *kv, uint64_t *location, struct error *error);

/* Keys that differ only in their position. */
struct index_list {
    char kind;
    uint64_t name;
    struct kv_cursor *cursor;
    uint64_t from; /* It is on the first batch that reaches this position. 0 before any seek. */
    bool has_entry;
    struct entry entry;
    struct slice value;
    size_t at; /* Which of the value's entries that is. */
};

struct index_cursor {
    struct kv *kv;
    uint32_t shard;
    struct index_list exact, bucket;
};

/* Over the shard's batches that have this fingerprint, or over all of them if it is NULL. */
struct index_cursor index_open(struct kv *kv, uint32_t shard, const uint64_t *topic);

/* Finds the first batch that reaches this position. False if there is none. */
bool index_find(struct index_cursor *cursor, uint64_t position, struct entry *entry);
bool index_close(struct index_cursor *cursor, struct error *error);
