/* The role's state, shared by the files that do its work. */
#pragma once

#include "ordering/excerpt.h"
#include "ordering/ordering.h"

struct caller;

struct visitor;

struct ordering {
    struct host *host;
    struct paxos *paxos;
    struct catalogue catalogue;
    uint64_t applied;
    struct ordering_tree tree;

    struct visitor *lobby;

    /* The leader's. */
    struct caller *callers;
    VECTOR(struct caller *) waiting;
    uint64_t elected_at, announced_version;
    uint64_t last_cut; /* Its slot. */
    uint64_t cut_at;   /* The next waits until then. */
    bool owes_announcement;
    uint64_t next_chores;

    /* Scratch space, kept so that a cut allocates nothing. */
    struct excerpt announcement;

    byte_vector encoded;
};

/* lobby.c */
void lobby_advance(struct ordering *ordering);

/* callers.c */
void callers_accept(struct ordering *ordering, struct connection *connection);
/* `refusal` is NULL if the command took effect. */
void callers_on_applied(struct ordering *ordering, uint64_t slot, const struct message *command,
                        const struct msg_answer *answer, const struct error *refusal);
void callers_answer_reads(struct ordering *ordering);
/* Tells storage servers that there is something to sync. */
void callers_announce_version(struct ordering *ordering);
void callers_dismiss(struct ordering *ordering);
