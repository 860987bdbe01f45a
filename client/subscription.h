#pragma once

#include "client/client.h"
#include "client/consumer.h"
#include "client/reader.h"
#include "client/socket_loop.h"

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
