/* Merges local cuts into durable counts. All of it is soft state: reporters repeat themselves
 * whenever they connect, and a report says everything about each shard that it names. */
#pragma once

#include "wire/message.h"

struct votes;

/* A shard is heard of either from its servers, or from one aggregator that has merged them. */
struct tally_shard {
    struct shard_report merged;
    VECTOR(struct segment_count) counts; /* The durable ones. */
    struct votes *votes;                 /* What each server said, if they report here. */
};

struct tally {
    VECTOR(struct tally_shard) shards;
    u64_vector news; /* A bit for each shard. */
    bool has_news;
    VECTOR(struct shard_report) out_shards;
    VECTOR(struct segment_count) out_counts;
};

/* Forgets everything. All zero is a tally of no shards. */
void tally_reset(struct tally *tally, size_t shard_count);
void tally_free(struct tally *tally);

/* Takes one shard's part of a well-formed report, with its counts. False, with nothing changed, if
 * it makes no sense. */
bool tally_add(struct tally *tally, const struct shard_report *part,
               const struct segment_count *counts);

/* Treats all that is known as news, for a parent that has just connected. */
void tally_repeat(struct tally *tally);

/* Describes the shards that have news, ascending, if any do. Valid until the next call. */
bool tally_collect(struct tally *tally, struct msg_report *report);
