#pragma once

#include "client/client.h"
#include "client/consumer.h"
#include "client/reader.h"
#include "client/socket_loop.h"
#include "wire/tag_search.h"

/* A subscription's part in a named consumer. */
struct membership {
    struct consumer consumer;          /* Under the client's lock. */
    _Atomic enum consumer_state state; /* A copy, for reading without it. */
    struct reader_plan plan;
    uint64_t committed; /* 0 until it has begun to read. */
};

struct snapshot_part {
    const char *topic;
    struct range range;
};

/* A read by tag goes a page of the index at a time, and scans whatever that does not cover. */
struct tag_walk {
    struct reader_plan plan; /* All of the read. */
    uint64_t tail;           /* When it began. What comes later is scanned. */
    u64_vector hints;
    uint32_t limit; /* Of the next page, or 0 if there is none. */
};

struct cutlog_subscription {
    cutlog *log;
    struct membership *membership;
    struct layout layout;
    struct socket_loop loop;
    struct reader reader;
    VECTOR(struct snapshot_part) parts; /* Those that are still to be read. */
    struct reader_plan snapshot;        /* What is wanted of them. */
    VECTOR(char *) names;               /* Copies of the query's. */
    const char *tags[TAGS_MAX];
    struct tag_walk walk;
    struct counted counted; /* With a plan that only counts, cutlog_next leaves the tally here. */
    bool is_settled;        /* The reader has not changed since its network was last settled. */
    uint64_t waited;        /* Inside cutlog_next, since the position last moved. */
};

cutlog_subscription *subscription_create(cutlog *log);

/* Starts the reader, as of an answer from the leader. It borrows the plan's strings and positions.
 * Without an end, the plan goes to the answer's tail. */
void subscription_read(cutlog_subscription *subscription, struct reader_plan plan,
                       const struct msg_answer *now);

/* Keeps a copy until it is unsubscribed. Takes NULL. */
const char *subscription_own(cutlog_subscription *subscription, const char *name);

/* snapshots.c: a snapshot is read a pointer at a time. */
bool snapshot_begin(cutlog_subscription *subscription, struct reader_plan plan,
                    const struct msg_archive *archive);
/* Goes on to the next pointer. False if there is none. */
bool snapshot_turn(cutlog_subscription *subscription);

/* tag_walk.c */
void tag_walk_begin(cutlog_subscription *subscription, struct reader_plan plan,
                    const struct msg_answer *now);
/* Goes on to the next page. False if there is none. */
bool tag_walk_turn(cutlog_subscription *subscription);

/* Asks the index. False, with no positions, if it cannot say. */
bool tag_index_search(cutlog *log, const char *topic, const char *tag, struct tag_search search,
                      struct tag_page *page, u64_vector *positions);

/* read.c. Free the copy with free(). */
cutlog_record *record_copy(const cutlog_record *record);

/* For a timeout as cutlog_next takes it. */
uint64_t deadline_after(int timeout_ms);

/* Frees one that has been unsubscribed. Takes NULL. */
void subscription_destroy(cutlog_subscription *subscription);

/* membership.c */
cutlog_status membership_begin(cutlog_subscription *subscription, struct reader_plan plan);
/* CUTLOG_OK if the member is active, and so may read. */
cutlog_status membership_check(cutlog_subscription *subscription, int timeout_ms);
void membership_end(cutlog_subscription *subscription);
/* With the client's lock. True if any has changed its state. */
bool members_advance(cutlog *log);
