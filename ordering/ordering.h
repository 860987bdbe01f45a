/* The ordering role: the catalogue, replicated by Paxos. Its leader proposes cuts, seals the
 * segments of writers that have gone, and answers clients and storage servers. */
#pragma once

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

/* Recovers from disk, blocking. NULL on failure. */
struct ordering *ordering_open(struct host *host, const struct paxos_options *options,
                               struct ordering_tree tree, struct error *error);
void ordering_destroy(struct ordering *ordering);
void ordering_advance(struct ordering *ordering);

/* Takes a connection for SERVICE_PAXOS or SERVICE_CATALOGUE. */
void ordering_accept(struct ordering *ordering, struct connection *connection,
                     enum service service);

/* True if this voter leads. If not, it sends the connection on to the one that seems to. */
bool ordering_leads_or_redirects(struct ordering *ordering, struct connection *connection);

/* The voter that seems to lead, or NO_NODE. */
uint32_t ordering_leader(const struct ordering *ordering);

/* Has the tail sent down the tree soon, though there may be no cut. */
void ordering_announce(struct ordering *ordering);
