/* Reads one replica of each shard, and merges them by position.
 *
 * A position is passed only when its record has been returned, or when every shard's watermark
 * says that none is there for us. No timeout ever moves it. */
#pragma once

#include "client/cutlog.h"
#include "wire/batch.h"
#include "wire/link.h"

struct queued_section {
    struct section_place place;
    struct section section;
};

struct shard_stream {
    struct reader *reader;
    uint32_t shard;
    struct link link;
    VECTOR(struct queued_section) queue;
    size_t queued_bytes;
    uint64_t watermark;
    bool is_subscribed;
    uint64_t request; /* Tells this subscription's messages from an earlier one's. */
    uint64_t healthy_at;
    uint64_t trimmed_before;    /* If its server has refused us, the first position left. */
    unsigned hopeless_replicas; /* A bit for each that is damaged here, or of another cluster. */
    struct error hopeless;
};

/* What to read. The reader borrows it until it is stopped. */
struct reader_plan {
    cutlog_query query;
    SPAN(uint64_t) positions; /* Ascending. If any, these alone, and none may be missing. */
    uint64_t end;
    uint64_t version; /* Of the catalogue, from a tail: servers must know every trim up to it. */
};

struct reader {
    struct network *network;
    VECTOR(struct shard_stream) streams;
    struct reader_plan plan;
    uint64_t next;     /* The lowest position not yet passed. */
    size_t wanted;     /* The next of the plan's positions. */
    uint64_t gap_from; /* Of trimmed positions not yet reported, or 0. */
    uint64_t trimmed;  /* No hole lies above this. */
    bool has_begun;
    struct queued_section current; /* Its place's position moves with its records. */
    const char *tags[TAGS_MAX];
};

void reader_init(struct reader *reader, struct network *network);
void reader_start(struct reader *reader, const struct reader_plan *plan);

/* Connections whose subscriptions have run out are kept for the next start. */
void reader_stop(struct reader *reader);
void reader_advance(struct reader *reader);

/* As cutlog_next, with no waiting: after CUTLOG_TIMEOUT, settle the network and wait. */
cutlog_status reader_next(struct reader *reader, cutlog_record *record, struct error *error);

/* The network must be closed first. */
void reader_free(struct reader *reader);
