/* Merges local cuts into durable counts. All of it is soft state: reporters repeat themselves
 * whenever they connect, and a report says everything about each shard that it names. */
#pragma once

#include "base/limits.h"
#include "wire/message.h"

struct tally_row {
    uint64_t segment;
    uint64_t counts[COLUMN_MERGED + 1]; /* By column. */
    uint64_t durable;
};

struct tally_shard {
    VECTOR(struct tally_row) rows;
    uint64_t synced[COLUMN_MERGED + 1];
    uint8_t quorum;
    bool has_news;
};

struct tally {
    VECTOR(struct tally_shard) shards;
    bool has_news;
    VECTOR(struct shard_report) out_shards;
    VECTOR(struct segment_count) out_counts;
};

/* All zero is a tally of no shards. */
void tally_grow(struct tally *tally, size_t shard_count);
void tally_free(struct tally *tally);

/* Takes one shard's part of a well-formed report, with its counts. False, with nothing changed, if
 * it makes no sense. */
bool tally_add(struct tally *tally, const struct shard_report *part,
               const struct segment_count *counts);

/* Treats all that is known as news, for a parent that has just connected. */
void tally_repeat(struct tally *tally);

/* Describes the shards that have news, ascending, if any do. Valid until the next call. */
bool tally_collect(struct tally *tally, struct msg_report *report);
