/* Reads one replica of each shard, and merges them by position. Older records come from the
 * extents, through any storage node, as if from one more shard.
 *
 * A position is passed only when its record has been returned, or when every shard's watermark
 * says that none is there for us. No timeout ever moves it. */
#pragma once

#include "client/cutlog.h"
#include "wire/extents.h"
#include "wire/link.h"

struct shard_stream {
    struct reader *reader;
    uint64_t first, end; /* The positions between which it can have records. */
    bool is_released;    /* Then its link goes to an open shard, which will say what is trimmed. */
    struct link link;
    section_vector queue;
    size_t queued_bytes;
    uint64_t watermark;
    bool is_subscribed;
    uint64_t request; /* Tells this subscription's messages from an earlier one's. */
    uint64_t healthy_at;
    uint64_t trimmed_before;    /* If its server has refused us, the first position left, */
    uint64_t archived_before;   /* or the first that is not in the extents. */
    unsigned hopeless_replicas; /* A bit for each that is damaged here, or of another cluster. */
    struct error hopeless;
};

/* What to read. The reader borrows it until it is stopped. */
struct reader_plan {
    cutlog_query query;
    SPAN(uint64_t) positions; /* Ascending. If any, these alone, and none may be missing. */
    SPAN(uint64_t) hints; /* Ascending. If any, no other position has a record that is wanted. */
    struct name_range
        names;      /* If they are set, the topic is a family: as in struct msg_subscribe. */
    uint64_t start; /* Like the query's `from`, but what is trimmed there is passed over. */
    uint64_t end;
    uint64_t version;  /* Of the catalogue, from a tail: servers must know every trim up to it. */
    uint64_t archived; /* From the same answer. It only saves a round trip. */
    enum view view;
    uint64_t grain; /* As in struct msg_subscribe. Such a plan is for reader_next_tally. */
};

struct reader {
    struct network *network;
    VECTOR(struct shard_stream *) streams; /* By shard. */
    VECTOR(struct shard_stream *) live;    /* Those that may have more for this read. */
    struct shard_stream *extents;          /* It ends where the shards take over. */
    bool stays;                            /* At one node, as it has failed to reach another. */
    uint64_t layout_version;
    struct reader_plan plan;
    uint64_t starts;     /* Counts its plans. */
    uint64_t next;       /* The lowest position not yet passed. */
    uint64_t stopped_at; /* What that was, if the query's `until` has been met. */
    size_t wanted;       /* The next of the plan's positions. */
    uint64_t gap_from;   /* Of trimmed positions not yet reported, or 0. */
    uint64_t trimmed;    /* No hole lies above this, */
    uint64_t deleted;    /* nor above this, any that users' records have left. */
    bool has_begun;
    struct placed_section current; /* Its place's position moves with its records. */
    const char *tags[TAGS_MAX];
};

void reader_init(struct reader *reader, struct network *network);
void reader_start(struct reader *reader, const struct reader_plan *plan);

/* Connections whose subscriptions have run out are kept for the next start. */
void reader_stop(struct reader *reader);
/* For one that has been stopped, and may not be wanted for long. */
void reader_hang_up(struct reader *reader);

void reader_advance(struct reader *reader);

/* Call before trusting any watermark: it may assume a shard that has just been added. */
void reader_follow_layout(struct reader *reader);
/* The lowest position at which this shard may still have something for us. */
uint64_t stream_frontier(const struct shard_stream *stream);

/* Where a later read would go on from. */
uint64_t reader_position(const struct reader *reader);
/* Why the next position has not come. */
void reader_explain_wait(const struct reader *reader, struct error *error);

/* As cutlog_next, with no waiting: after CUTLOG_TIMEOUT, settle the network and wait. */
cutlog_status reader_next(struct reader *reader, cutlog_record *record, struct error *error);

/* The same for a whole section, which is left in `current` until the next call. `record` is set
 * only for a gap or a trim. */
cutlog_status reader_next_section(struct reader *reader, cutlog_record *record,
                                  struct error *error);

/* The same for a plan that only counts. The record gets the topic. */
cutlog_status reader_next_tally(struct reader *reader, cutlog_record *record,
                                struct counted *counted, struct error *error);

void reader_free(struct reader *reader);
