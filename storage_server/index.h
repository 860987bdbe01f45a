/* Where each ordered batch is, by position and by topic. Times never fall as positions rise, so
 * the first also answers by time. Everything here can be rebuilt from the journal.
 *
 *   'p' shard       0  last position -> entry, then the fingerprints of its topics
 *   't' shard   topic  last position -> entry
 *   'm'                              -> the journal location up to which the index is complete
 *
 * These calls block, so only jobs and start-up make them. */
#pragma once

#include "runtime/kv.h"
#include "wire/message.h"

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

/* The entry's fingerprints must follow it in memory. */
void index_add(struct kv *kv, const struct entry *entry);

/* Removes the shard's entries in this range of positions whose batches are in `file`. */
bool index_purge(struct kv *kv, uint32_t shard, const struct file_use *use, struct error *error);

void index_set_mark(struct kv *kv, uint64_t location);
bool index_get_mark(struct kv *kv, uint64_t *location, struct error *error);

struct index_cursor {
    struct kv *kv;
    struct kv_cursor *cursor;
    uint32_t shard;
    const uint64_t *topic;
    uint64_t end; /* Of the entry that it is on, or 0. */
    struct slice value;
};

/* Over the shard's batches that have this fingerprint, or over all of them if it is NULL. */
struct index_cursor index_open(struct kv *kv, uint32_t shard, const uint64_t *topic);

/* Finds the first batch that reaches this position. False if there is none. */
bool index_find(struct index_cursor *cursor, uint64_t position, struct entry *entry);
bool index_close(struct index_cursor *cursor, struct error *error);
