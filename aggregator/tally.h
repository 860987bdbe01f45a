/* Merges local cuts into durable counts. All of it is soft state: reporters repeat themselves
 * whenever they connect, and a report says everything about each shard that it names. */
#pragma once

#include "base/limits.h"
#include "wire/message.h"

struct tally_row {
    uint64_t segment;
    uint64_t counts[COPIES_MAX]; /* By column. */
    uint64_t durable;
};

struct tally_shard {
    VECTOR(struct tally_row) rows;
    uint64_t synced[COPIES_MAX];
    uint8_t quorum;
    bool has_news;
};

struct tally {
    VECTOR(struct tally_shard) shards;
    bool has_news;
    VECTOR(struct shard_report) out_shards;
    VECTOR(struct segment_count) out_counts;
};

void tally_init(struct tally *tally, size_t shard_count);
void tally_free(struct tally *tally);

/* False, with nothing changed, if the report is malformed. */
bool tally_add(struct tally *tally, const struct msg_report *report);

/* Treats all that is known as news, for a parent that has just connected. */
void tally_repeat(struct tally *tally);

/* Describes the shards that have news, ascending, if any do. Valid until the next call. */
bool tally_collect(struct tally *tally, struct msg_report *report);
