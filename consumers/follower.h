/* What the consumers inside a node share, as cutlog_consume does for programs: one member of a
 * named consumer, which stands by until it has the claim, reads, checkpoints, and joins again if it
 * is deposed. `cutlog consumer list` shows its lag. */
#pragma once

#include "client/consumer.h"
#include "client/reader.h"

struct follower {
    struct control control;
    struct consumer consumer;
    struct reader reader;
    struct msg_bookmark join;
    bool is_member;
    uint64_t tenure; /* The epoch that its owner has been told of, or 0. */
    uint64_t join_at;

    struct question commit;
    bool is_committing;
    uint64_t committed, commit_at;
};

/* Borrows the strings in `join`. */
void follower_init(struct follower *follower, struct network *network, struct msg_bookmark join);

/* True when it has just become the active member. The owner then resumes from its own checkpoint,
 * or else from `consumer.joined`, and starts the reader. */
bool follower_advance(struct follower *follower);

static inline bool follower_is_active(const struct follower *follower)
{
    return follower->tenure != 0;
}

/* The owner needs nothing below this position again. The cluster hears of it within a second. */
void follower_checkpoint(struct follower *follower, uint64_t position);

/* Call after the owner has read and asked what it will. */
void follower_flush(struct follower *follower);

/* Leaves, until the next advance. If it was active, the cluster forgets the consumer. */
void follower_retire(struct follower *follower);

/* The network must be closed first. */
void follower_free(struct follower *follower);
