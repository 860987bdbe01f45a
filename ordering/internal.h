/* The role's state, shared by ordering.c and callers.c. */
#pragma once

#include "ordering/excerpt.h"
#include "ordering/ordering.h"

struct caller;

struct writer_presence {
    uint32_t connections;
    uint64_t absent_since;
};

struct ordering {
    struct host *host;
    struct paxos *paxos;
    struct catalogue catalogue;
    struct ordering_tree tree;

    /* The leader's. */
    struct caller *callers;
    VECTOR(struct caller *) waiting;
    struct writer_presence *presence; /* By node. */
    bool owes_announcement;
    uint64_t next_chores;

    /* Scratch space, kept so that a cut allocates nothing. */
    struct excerpt announcement;
    VECTOR(struct shard_report) cut_shards;
    VECTOR(struct segment_count) cut_counts;
    byte_vector encoded;
};

/* ordering.c */
uint64_t ordering_propose(struct ordering *ordering, const struct message *command);

/* callers.c */
void callers_accept(struct ordering *ordering, struct connection *connection);
/* `refusal` is NULL if the command took effect. */
void callers_on_applied(struct ordering *ordering, uint64_t slot, const struct message *command,
                        const struct error *refusal);
void callers_answer_reads(struct ordering *ordering);
void callers_dismiss(struct ordering *ordering);
