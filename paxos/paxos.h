/* Multi-Paxos over opaque values. Each voter is acceptor and learner, and one of them leads.
 *
 * - A promise or vote is announced only once it is synced. That includes the leader's own.
 * - A voter accepts slots in order, so its log has no holes.
 * - A voter backs no candidate that knows fewer chosen slots than it does. So a promise never has
 *   to carry a slot that was compacted away.
 * - The state machine says who votes. Any node will act as acceptor if it is asked to.
 * - Clocks decide when to campaign and when to give up, never what is chosen. */
#pragma once

#include "runtime/host.h"

/* The replicated state machine. None of these may call back into paxos_propose. */
struct paxos_machine {
    /* Called once for each slot, in order. An empty value is a leader's no-op. */
    void (*apply)(void *owner, uint64_t slot, struct slice value);
    void (*snapshot)(void *owner, byte_vector *out);
    /* Replaces the whole state. False if the bytes make no sense. */
    bool (*restore)(void *owner, struct slice snapshot);
    /* The voters of the next slot, as of the state. Returns how many there are. */
    size_t (*voters)(void *owner, uint32_t nodes[VOTERS_MAX + 1]);
    /* Could applying this value change them? */
    bool (*is_barrier)(struct slice value);
    /* paxos_is_leading has changed. */
    void (*leadership_changed)(void *owner);
};

struct paxos_options {
    uint64_t store_id;
    size_t compact_bytes; /* Journal between snapshots. */
};

struct paxos;

/* Gives a new data directory its acceptor state. Without that, a node cannot vote. A founder starts
 * from the snapshot `genesis`, as of slot 1. For any other node that is empty. */
bool paxos_create(struct disk *disk, struct slice genesis, struct error *error);

/* Recovers from disk, blocking. NULL on failure. */
struct paxos *paxos_open(struct host *host, const struct paxos_options *options,
                         const struct paxos_machine *machine, void *owner, struct error *error);
void paxos_destroy(struct paxos *paxos);

void paxos_accept_connection(struct paxos *paxos, struct connection *connection);

/* Applies what has been chosen, and runs the timers. */
void paxos_advance(struct paxos *paxos);

/* Sends and writes what has been proposed. Call after paxos_advance and any proposals. */
void paxos_flush(struct paxos *paxos);

/* True once this voter has applied a value of its own ballot, and so every earlier one. */
bool paxos_is_leading(const struct paxos *paxos);

/* The voter that seems to lead, or NO_NODE. */
uint32_t paxos_leader(const struct paxos *paxos);

/* When a follower last heard from it. */
uint64_t paxos_leader_heard_at(const struct paxos *paxos);
bool paxos_is_voter(const struct paxos *paxos);

/* The rest are for the leader. */

uint64_t paxos_ballot(const struct paxos *paxos);
/* The last leader before this one that we know of, or NO_NODE. */
uint32_t paxos_predecessor(const struct paxos *paxos);
/* False while a change of voters is in flight. */
bool paxos_can_propose(const struct paxos *paxos);

/* Returns the slot. If that is applied while leadership lasts, it holds this value. */
uint64_t paxos_propose(struct paxos *paxos, struct slice value);
uint64_t paxos_in_flight(const struct paxos *paxos);

/* A read of the state is linearizable once the round returned at its arrival is confirmed. */
uint64_t paxos_request_round(struct paxos *paxos);
uint64_t paxos_confirmed_round(const struct paxos *paxos);

/* The lower median of the wall clocks of the voters that answer, or 0 if too few do. */
int64_t paxos_wall_time(const struct paxos *paxos);
