/* A client's appends: batched, pipelined, and stored exactly once and in order.
 *
 * - Batches travel only in a session that a server has granted on its segment.
 * - Only one session has batches in flight. It is drained before the next is used.
 * - When a session is lost, nothing is sent until a server has said which of its batches are in,
 *   even if their callers have long since timed out. */
#pragma once

#include "client/cutlog.h"
#include "wire/batch.h"
#include "wire/link.h"

struct completion {
    cutlog_done *done;
    void *context;
    size_t records;
};

struct outgoing {
    struct slice bytes;
    uint32_t shard;                        /* The number that was asked for, or NO_SHARD. */
    VECTOR(struct completion) completions; /* Cover its records, in order. */
    size_t weight;                         /* Against the window. */
    bool pipelined, is_awaited;
    uint64_t sequence;
    /* The outcome: */
    enum error_code code;
    uint64_t position;
};

typedef VECTOR(struct outgoing) outgoing_vector;

struct producer_session {
    struct producer *producer;
    uint32_t shard;
    struct link link;
    bool is_granted;
    struct msg_granted grant; /* The latest, with its mark kept up to date. */
};

struct producer {
    struct network *network;
    uint64_t id, last_sequence, timeout;
    size_t batch_bytes;
    const char *claim; /* Optional, and borrowed. */
    uint64_t claim_epoch;
    VECTOR(struct producer_session *) sessions; /* By shard, each made when first used. */
    struct producer_session *current;           /* That has batches in flight, if any has. */
    struct producer_session *unresolved;

    struct batch_builder builder;
    struct outgoing open; /* The batch being built. */
    outgoing_vector queue;
    size_t sent; /* How many of the queue have been sent in the current session. */
    bool has_new_batch, has_lingered;
    uint64_t closed_at;
    uint64_t progress_at, attempt_at;
    struct route {
        uint64_t layout_version;
        uint32_t number, shard;
    } last_route;
    uint64_t refused_sequence; /* A server will not take this batch, */
    struct error refusal;      /* for this reason. */

    outgoing_vector finished; /* For the owner to take, and to pass to outgoing_complete. */
    size_t weight;            /* Of all that was appended. The owner subtracts what it completes. */
    struct error failure;     /* Why batches last failed. */
    /* Set when a pipelined append fails. It refuses others until the owner clears it. */
    struct error halted;
};

void producer_init(struct producer *producer, struct network *network, uint64_t timeout,
                   size_t batch_bytes);

/* Refuses the append whole, or copies it. */
bool producer_append(struct producer *producer, uint32_t shard, const cutlog_record *records,
                     struct completion completion, bool pipelined, struct error *error);

/* Takes over a batch that is put together already, as one append to the shard with this number.
 * Returns its bytes, which the caller releases. */
struct slice producer_append_batch(struct producer *producer, uint32_t shard,
                                   struct batch_builder *builder);
/* False if an advance now would only find that the open batch should wait for company. */
bool producer_wants_advance(const struct producer *producer);
void producer_advance(struct producer *producer);

/* Tells the caller of a failed append what became of it, and why. */
void describe_outcome(struct error *error, enum error_code outcome, const struct error *cause);

/* Calls a finished batch's completions. It touches nothing else, so it needs no lock. */
void outgoing_complete(struct outgoing *batch);

void producer_free(struct producer *producer);
