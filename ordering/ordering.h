/* The ordering role: the catalogue, replicated by Paxos. Its leader proposes cuts, and answers
 * clients and storage servers. Every node has it ready, and it rests unless the node votes. */
#pragma once

#include "ordering/catalogue.h"
#include "paxos/paxos.h"

/* The root of the aggregator tree, which runs beside each voter and works for the leader. */
struct ordering_tree {
    /* The durable counts of the shards that have news, ascending, if any do. */
    bool (*collect)(void *owner, struct msg_report *report);
    void (*distribute)(void *owner, const struct msg_ordered *ordered);
    /* This voter no longer leads. */
    void (*disband)(void *owner);
    void *owner;
};

struct ordering;

/* Prepares a data directory. `genesis` is the layout of a new cluster, or NULL for a node that
 * joins. */
bool ordering_create(struct disk *disk, const struct layout *genesis, struct error *error);

/* Recovers from disk, blocking. NULL on failure. */
struct ordering *ordering_open(struct host *host, const struct paxos_options *options,
                               struct ordering_tree tree, struct error *error);
void ordering_destroy(struct ordering *ordering);
/* Applies what has been chosen. */
void ordering_advance(struct ordering *ordering);
/* Makes a cut, and sends it with whatever else has been proposed since. */
void ordering_flush(struct ordering *ordering);

/* Takes a connection for SERVICE_PAXOS or, if it leads, SERVICE_CATALOGUE. */
void ordering_accept(struct ordering *ordering, struct connection *connection,
                     enum service service);

/* True if this voter leads. If not, it takes the connection, and will either redirect it or offer
 * it to the node again. */
bool ordering_leads_or_defers(struct ordering *ordering, struct connection *connection,
                              enum service service);

const struct paxos *ordering_paxos(const struct ordering *ordering);
const struct catalogue *ordering_catalogue(const struct ordering *ordering);

/* Returns the slot. */
uint64_t ordering_propose(struct ordering *ordering, const struct message *command);
bool ordering_can_propose(const struct ordering *ordering);
/* The last slot that has been applied. */
uint64_t ordering_applied(const struct ordering *ordering);

/* Has the tail sent down the tree soon, though there may be no cut. */
void ordering_announce(struct ordering *ordering);
